package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

func FuzzJoinFailure(f *testing.F) {
	const failed = providers.JoinFailed
	for console, want := range map[string]string{
		"login:": "",
		"[ 61.2] join[7]: " + failed + "no  kubeadm\r\n$ ": "no kubeadm",
		failed + "one\n" + failed + "two\n\x00\x00":        "two",
		failed + "half a li":                               "",
		failed + "a\x1b\u202e\tb\n":                        "a b",
		failed + strings.Repeat("é", 500) + "\n":           strings.Repeat("é", longestJoinLine),
	} {
		if got := joinFailure(console); got != want {
			f.Errorf("%q gives %q", console, got)
		}
		f.Add(console)
	}
	f.Add(failed + "\x9b2J\n")
	f.Fuzz(func(t *testing.T, console string) {
		got := joinFailure(console)
		if !utf8.ValidString(got) || utf8.RuneCountInString(got) > longestJoinLine || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q is not fit to print", got)
		}
	})
}

// joiningVMs are workers without a Node, and their consoles.
type joiningVMs struct {
	joinReports
	view   planner.View
	joins  map[string]planner.Join
	answer func(ctx context.Context, id string) (string, error)
	read   []string
}

func newJoiningVMs(count int, answer func(ctx context.Context, id string) (string, error)) *joiningVMs {
	j := &joiningVMs{joins: map[string]planner.Join{}, answer: answer}
	site := planner.SiteView{Name: "east"}
	for i := range count {
		id := fmt.Sprint("w", i)
		j.joins[id] = planner.Join{}
		site.Objects = append(site.Objects, providers.Object{
			Key: providers.Key{Kind: providers.KindNode, Name: id}, ID: id, Phase: providers.Ready, Mark: providers.Mark{Nonce: "n"},
		})
	}
	j.view.Sites = []planner.SiteView{site}
	return j
}

func (j *joiningVMs) ReadJoinReport(ctx context.Context, vm providers.Object) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	j.read = append(j.read, vm.ID)
	return j.answer(ctx, vm.ID)
}

func (j *joiningVMs) pass(t *testing.T) planner.GuestState {
	j.read = nil
	return j.addFailures(t.Context(), map[string]providers.JoinReporter{"east": j}, j.view, planner.GuestState{Joins: j.joins})
}

func TestConsolesAreRationed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJoiningVMs(consolesAtOnce+2, func(_ context.Context, id string) (string, error) {
			if id == "w0" {
				return providers.JoinFailed + "no kubeadm\n", nil
			}
			return "booting\n", nil
		})
		for pass, want := range []int{consolesAtOnce, 2, 0} {
			if found := j.pass(t); len(j.read) != want || found.Joins["w0"].Failure != "no kubeadm" || found.Joins["w1"].Failure != "" {
				t.Errorf("pass %d reads %v, and finds %v", pass, j.read, found.Joins)
			}
		}
		time.Sleep(consolePause)
		j.joins["w1"] = planner.Join{Registered: true}
		if j.pass(t); len(j.read) != consolesAtOnce || slices.Contains(j.read, "w0") || slices.Contains(j.read, "w1") {
			t.Errorf("with w0 failed and w1 joined, it reads %v", j.read)
		}
		j.joins["w0"] = planner.Join{Registered: true}
		if failure := j.pass(t).Joins["w0"].Failure; failure != "" {
			t.Errorf("a node that has joined after all still fails with %q", failure)
		}
	})
}

func TestAConsoleThatHangsHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJoiningVMs(2, func(ctx context.Context, id string) (string, error) {
			if id == "w0" {
				<-ctx.Done()
				return "", errors.New("no answer")
			}
			return providers.JoinFailed + "no kubeadm\n", nil
		})
		j.pass(t)
		time.Sleep(consolePause)
		found := j.pass(t)
		if found.Joins["w1"].Failure != "no kubeadm" || !slices.Equal(found.Notes, []string{"if w0 fails to join, planctl cannot say why: no answer"}) {
			t.Errorf("it finds %v, and notes %q", found.Joins, found.Notes)
		}
	})
}
