package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

// clientErrors returns what a client makes of a daemon that has stopped, and of one that refuses it.
func clientErrors(t *testing.T) (stopped, refused error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	client := daemon.Client{URL: server.URL}
	_, refused = client.Ask(t.Context(), daemon.Question{})
	server.Close()
	_, stopped = client.Ask(t.Context(), daemon.Question{})
	return stopped, refused
}

func TestWhatEndsAWait(t *testing.T) {
	const timeout = time.Hour
	stopped, refused := clientErrors(t)
	outcome := func(o report.Outcome) report.Answer {
		return report.Answer{Verdict: report.Verdict{Outcome: o}, Reached: true}
	}
	pending, converged := outcome(report.Pending), outcome(report.Converged)
	soaks := func(length time.Duration) report.Answer {
		answer := pending
		answer.Time = time.Now().Add(-100 * time.Hour) // The daemon's clock is its own.
		answer.Until = answer.Time.Add(length)
		return answer
	}
	unreached := report.Answer{Verdict: pending.Verdict, Lacks: true}
	unread := report.Answer{Verdict: pending.Verdict, Source: report.Source{Error: "no Git"}}
	// A phase is what the daemon answers from a minute on.
	type phase struct {
		minute time.Duration
		answer report.Answer
		err    error
	}
	for name, test := range map[string]struct {
		phases []phase
		minute time.Duration
		want   error
		says   string
	}{
		"a restart":                 {phases: []phase{{answer: pending}, {minute: 1, err: stopped}, {minute: 9, answer: converged}}, minute: 9, says: "asking again"},
		"a daemon that stays away":  {phases: []phase{{answer: pending}, {minute: 1, err: stopped}}, minute: 60, want: stopped},
		"one that was never there":  {phases: []phase{{err: stopped}}, minute: 1, want: stopped},
		"wrong credentials":         {phases: []phase{{err: refused}}, want: refused},
		"a soak within the timeout": {phases: []phase{{answer: soaks(10 * time.Minute)}, {minute: 10, answer: converged}}, minute: 10},
		"a soak beyond it":          {phases: []phase{{answer: soaks(2 * timeout)}}, want: errUnfinished, says: "Nothing is due for 2h"},
		"a push that comes late":    {phases: []phase{{answer: unreached}, {minute: 5, answer: converged}}, minute: 5, says: "push it"},
		"one that never comes":      {phases: []phase{{answer: unreached}}, minute: 60, want: errUnfinished, says: "Stopped by --timeout"},
		"plans that cannot be read": {phases: []phase{{answer: unread}}, minute: 60, want: errReported},
	} {
		synctest.Test(t, func(t *testing.T) {
			var stderr strings.Builder
			started := time.Now()
			w := waiter{timeout: timeout, stderr: &stderr, checkout: checkout{whereabouts: func() string { return "push it" }}}
			w.ask = func(context.Context, daemon.Question) (answer report.Answer, err error) {
				for _, p := range test.phases {
					if time.Since(started) >= p.minute*time.Minute {
						answer, err = p.answer, p.err
					}
				}
				return answer, err
			}
			answer, err := w.wait(t.Context(), daemon.Question{})
			if err == nil {
				err = landing(answer)
			}
			if took := time.Since(started) / time.Minute; took != test.minute || !errors.Is(err, test.want) || !strings.Contains(stderr.String(), test.says) {
				t.Errorf("%s: got %v after %d minutes, and:\n%s", name, err, took, &stderr)
			}
		})
	}
}
