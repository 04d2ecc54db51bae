package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// A node that fails to join says why on its console. Each read is a request, so they are rationed.
const (
	consolePause    = 15 * time.Second
	consolesAtOnce  = 10
	consoleLimit    = 10 * time.Second
	longestJoinLine = 400
)

// joinReports holds what the consoles of a cluster's joining VMs have said, by VM ID.
type joinReports struct{ byVM map[string]joinReport }

type joinReport struct {
	read    time.Time
	failure string
	err     error
}

// openConsoles returns those of the cluster's sites, by name, and keeps the providers open until release is called.
func (c *cluster) openConsoles() (consoles map[string]providers.JoinReporter, release func()) {
	consoles = map[string]providers.JoinReporter{}
	var used []*site
	for _, s := range c.sites {
		if console, ok := s.Provider.(providers.JoinReporter); ok && c.spec != nil && c.spec.Kubeadm != nil {
			s.users.Add(1)
			consoles[s.name], used = console, append(used, s)
		}
	}
	return consoles, func() {
		for _, s := range used {
			s.users.Done()
		}
	}
}

// addFailures reads the consoles that are due, and adds all known failures to what an inspection has found.
func (r *joinReports) addFailures(ctx context.Context, consoles map[string]providers.JoinReporter, view planner.View, found planner.GuestState) planner.GuestState {
	if len(consoles) == 0 {
		return found
	}
	view.Guest = found
	var joining []providers.Object
	reports, consoleOf := map[string]joinReport{}, map[string]providers.JoinReporter{}
	for _, site := range view.Sites {
		for _, vm := range site.Objects {
			if consoles[site.Name] != nil && view.Joining(vm) {
				joining, reports[vm.ID], consoleOf[vm.ID] = append(joining, vm), r.byVM[vm.ID], consoles[site.Name]
			}
		}
	}
	due := slices.DeleteFunc(joining, func(vm providers.Object) bool {
		return reports[vm.ID].failure != "" || time.Since(reports[vm.ID].read) < consolePause
	})
	slices.SortStableFunc(due, func(a, b providers.Object) int { return reports[a.ID].read.Compare(reports[b.ID].read) })
	ctx, cancel := context.WithTimeout(ctx, consoleLimit)
	defer cancel()
	for _, vm := range due[:min(len(due), consolesAtOnce)] {
		text, err := consoleOf[vm.ID].ReadJoinReport(ctx, vm)
		reports[vm.ID] = joinReport{time.Now(), joinFailure(text), err}
		if ctx.Err() != nil {
			break // The rest stay due, and so come before this one next time.
		}
	}
	r.byVM = reports

	joins := map[string]planner.Join{}
	maps.Copy(joins, found.Joins)
	for id, report := range reports {
		join := joins[id]
		join.Failure = report.failure
		joins[id] = join
	}
	found.Joins = joins
	for _, vm := range view.VMs() {
		if err := reports[vm.ID].err; err != nil {
			found.Notes = append(found.Notes, fmt.Sprintf("if %s fails to join, planctl cannot say why: %v", vm.Name, err))
			break
		}
	}
	return found
}

// joinFailure returns the cause on the last whole line that gives one.
func joinFailure(console string) string {
	i := strings.LastIndex(console, providers.JoinFailed)
	if i < 0 {
		return ""
	}
	line, _, whole := strings.Cut(console[i+len(providers.JoinFailed):], "\n")
	if !whole {
		return ""
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(line, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", longestJoinLine, strings.Join(words, " "))
}
