package daemon

import (
	"context"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

// An ancestry is a commit, named by a letter for each of its ancestors and one for itself.
type ancestry string

func (a ancestry) Contains(commit string) (bool, error) {
	return strings.HasPrefix(string(a), commit), nil
}
func (ancestry) Precedes(string) (bool, error) { return false, nil }

// A branch is a source that counts its reads. Without a name it is a checkout that is read as a folder.
type branch struct {
	repository
	name  string
	tip   ancestry
	reads int
}

func (b *branch) String() string  { return "plans" }
func (b *branch) follows() string { return b.name }

func (b *branch) fetch(context.Context, *metrics.Collector) (gitsource.Commit, error) {
	b.reads++
	return gitsource.Commit{}, nil
}

func (b *branch) load(context.Context, gitsource.Commit, reconcile.Revision) (reconcile.Revision, error) {
	return reconcile.Revision{Fleet: &schema.Fleet{Name: "acme"}, Commit: string(b.tip), History: b.tip}, nil
}

func TestAQuestionHasTheSourceReadIfThatMayHelp(t *testing.T) {
	for _, name := range []string{"the branch main", ""} {
		synctest.Test(t, func(t *testing.T) {
			source := &branch{name: name, tip: "a"}
			d := New(Options{Source: source, Interval: time.Hour, Log: slog.New(slog.DiscardHandler)})
			go d.follow(t.Context(), make(chan reconcile.Revision, 9))
			ask := func(commit string, waited time.Duration, reached, lacks bool, reads int) {
				t.Helper()
				time.Sleep(time.Second)
				answer := d.answer(Question{Commit: commit, Waited: waited})
				if synctest.Wait(); answer.Reached != reached || answer.Lacks != lacks || source.reads != reads {
					t.Errorf("for %q of %q: got %+v after %d reads", commit, name, answer, source.reads)
				}
			}
			if name == "" {
				ask("a", 0, false, false, 2)
				ask("a", time.Second, true, false, 2)
				return
			}
			ask("a", 0, true, false, 1)
			source.tip = "abc"
			ask("ab", 0, false, false, 2)
			ask("ab", time.Second, true, false, 2)
			ask("ax", 0, false, false, 2)
			time.Sleep(askedReadRest)
			ask("ax", 0, false, false, 3)
			ask("ax", time.Second, false, true, 3)
		})
	}
}

func FuzzQuestion(f *testing.F) {
	f.Add("commit=" + strings.Repeat("a", 40) + "&cluster=a&cluster=b&waited=1.5s&selector=env+in+(a,b),!old")
	f.Add("commit=abc&waited=-1&selector=")
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		question, err := parseQuestion(query)
		if err != nil {
			return
		}
		again, err := parseQuestion(question.query())
		if err != nil || again.Commit != question.Commit || again.Waited != question.Waited {
			t.Errorf("%+v comes back as %+v: %v", question, again, err)
		}
	})
}
