package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachHost(t *testing.T) {
	for _, kind := range []Kind{GitHub, GitLab, Gitea} {
		t.Run(string(kind), func(t *testing.T) {
			host, options := fake(t, kind)
			synctest.Test(t, func(t *testing.T) {
				testHost(t, options, []string{"a", "b", "c", "d"}, func(commit, context string) (lines []string) {
					for _, s := range host.Posts() {
						if s.Commit == commit && s.Context == context {
							lines = append(lines, fmt.Sprint(strings.Replace(s.State, "failed", "failure", 1), " ", s.Description, " ", s.Link))
						}
					}
					return lines
				})
			})
		})
	}
}

func TestAStatusIsFoundAmongMany(t *testing.T) {
	for _, kind := range []Kind{GitHub, GitLab, Gitea} {
		host, options := fake(t, kind)
		path := map[Kind]string{GitHub: "/api/v3/repos/ops/plans", GitLab: "/api/v4/projects/ops%2Fplans", Gitea: "/api/v1/repos/ops/plans"}[kind]
		for i := range 120 {
			request := httptest.NewRequest(http.MethodPost, path+"/statuses/a", strings.NewReader(fmt.Sprintf(`{"state": "success", "context": "ci/%d"}`, i)))
			request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
			host.ServeHTTP(httptest.NewRecorder(), request)
		}
		for range 2 {
			startDaemon(t, options).step(t.Context(), at(held, "a"))
		}
		if got := len(host.Posts()); got != 121 {
			t.Errorf("%s has %d statuses", kind, got)
		}
	}
}

func TestAtRestNothingIsAsked(t *testing.T) {
	host, options := fake(t, GitHub)
	synctest.Test(t, func(t *testing.T) {
		d := startDaemon(t, options)
		for _, status := range []Status{pending, held, converged} {
			d.stay(at(status, "b", "a"), time.Minute)
			before := host.Requests()
			if d.stay(at(status, "b", "a"), 24*time.Hour); host.Requests() != before {
				t.Errorf("%d requests for a commit that stays %s", host.Requests()-before, status.State)
			}
		}
	})
}

func TestARestartDoesNotTakeAFailureBack(t *testing.T) {
	host, options := fake(t, GitHub)
	synctest.Test(t, func(t *testing.T) {
		startDaemon(t, options).stay(at(held, "a"), time.Minute)
		d, unsure := startDaemon(t, options), at(pending, "a")
		unsure.Unsure = true
		d.stay(unsure, time.Hour)
		d.stay(at(pending, "a"), 50*time.Second)
		d.stay(at(held, "a"), time.Hour)
		d.stay(at(pending, "a"), 50*time.Second)
		expect(t, posts(host), "a failure")
	})
}

func TestFlappingPostsLittle(t *testing.T) {
	host, options := fake(t, GitHub)
	synctest.Test(t, func(t *testing.T) {
		d := startDaemon(t, options)
		for range 200 {
			d.stay(at(held, "a"), 10*time.Minute)
			d.stay(at(pending, "a"), 10*time.Minute)
		}
		if got := len(host.Posts()); got != 9 {
			t.Errorf("%d statuses in three days", got)
		}
		d.stay(at(converged, "a"), time.Second)
		expect(t, posts(host)[9:], "a success")
	})
}

func TestAReplicaThatTakesOverRepeatsNothing(t *testing.T) {
	host, options := fake(t, GitHub)
	synctest.Test(t, func(t *testing.T) {
		first, second := startDaemon(t, options), startDaemon(t, options)
		first.stay(at(pending, "a"), time.Minute)
		second.stay(at(pending, "a"), time.Minute)
		second.stay(at(held, "a"), time.Minute)
		first.stay(at(held, "a"), time.Hour)
		first.stay(Head{}, time.Minute)
		second.stay(at(converged, "a"), time.Minute)
		first.stay(at(pending, "a"), time.Hour)
		expect(t, posts(host), "a pending", "a failure", "a success")
	})
}

func TestSupersededCommits(t *testing.T) {
	host, options := fake(t, GitHub)
	synctest.Test(t, func(t *testing.T) {
		d := startDaemon(t, options)
		d.stay(at(held, "a"), time.Minute)
		d.stay(at(pending, "b", "a"), time.Minute)
		d.stay(at(pending, "gone", "b", "a"), time.Minute)
		d.stay(at(pending, "amended", "b", "a"), time.Minute)
		d.stay(at(held, "c", "b", "a"), time.Minute)
		expect(t, posts(host), "a failure", "b pending", "gone pending", "amended pending", "c failure")
		host.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if strings.Contains(r.URL.Path, "gone") {
				api = http.NotFoundHandler()
			}
			api.ServeHTTP(w, r)
		})
		d.stay(at(converged, "c", "b", "a"), 2*time.Hour)
		expect(t, posts(host)[5:], "c success", "b success", "amended failure")
	})
}

func TestAPostWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	host, options := fake(t, Gitea)
	host.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusGatewayTimeout)
			w = httptest.NewRecorder()
		}
		api.ServeHTTP(w, r)
	})
	synctest.Test(t, func(t *testing.T) {
		d := startDaemon(t, options)
		d.stay(at(pending, "a"), time.Hour)
		d.stay(at(converged, "a"), time.Hour)
		expect(t, posts(host), "a pending", "a success")
	})
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	host, options := fake(t, GitLab)
	host.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	synctest.Test(t, func(t *testing.T) {
		d := startDaemon(t, options)
		for range 60 {
			d.stay(at(pending, "a"), time.Minute)
		}
		if d.errors < 10 || d.errors > 13 || strings.Count(d.log.String(), "502 Bad Gateway") != 1 {
			t.Errorf("%d tries in an hour, and the log has:\n%s", d.errors, &d.log)
		}
		host.Intercept(nil)
		d.stay(at(converged, "a"), 13*time.Minute)
		expect(t, posts(host), "a success")
	})
}

func TestARateLimitHoldsEvenANewCommit(t *testing.T) {
	const date = "Thu, 01 Jan 1970 01:00:00 GMT"
	for name, c := range map[string]struct {
		code   int
		header http.Header
		pause  time.Duration
	}{
		"seconds":   {429, http.Header{"Retry-After": {"600"}}, 10 * time.Minute},
		"date":      {503, http.Header{"Date": {date}, "Retry-After": {"Thu, 01 Jan 1970 01:05:00 GMT"}}, 5 * time.Minute},
		"spent":     {403, http.Header{"Date": {date}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"4800"}}, 20 * time.Minute},
		"secondary": {403, http.Header{"X-Ratelimit-Remaining": {"7"}, "X-Ratelimit-Reset": {"4800"}}, time.Minute},
		"silent":    {429, nil, time.Minute},
		"absurd":    {429, http.Header{"Retry-After": {"999999999"}}, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			host, options := fake(t, GitHub)
			host.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				for key, values := range c.header {
					w.Header().Set(key, values[0])
				}
				w.WriteHeader(c.code)
			})
			synctest.Test(t, func(t *testing.T) {
				d := startDaemon(t, options)
				d.step(t.Context(), at(pending, "a"))
				host.Intercept(nil)
				d.stay(at(pending, "b", "a"), c.pause)
				if host.Requests() != 1 {
					t.Errorf("%d requests", host.Requests())
				}
				d.stay(at(pending, "b", "a"), time.Second)
				expect(t, posts(host), "b pending")
			})
		})
	}
}

func TestGitLabLeavesNoPipelinePending(t *testing.T) {
	host, options := fake(t, GitLab)
	host.AddPipeline("a", "feature")
	d := startDaemon(t, options)
	d.step(t.Context(), at(pending, "a"))
	host.AddPipeline("a", "main")
	d.step(t.Context(), at(converged, "a"))
	options.Ref = "v1"
	startDaemon(t, options).step(t.Context(), at(held, "b"))
	expect(t, host.Jobs(), "2 main success", "4 v1 failed")
}

func TestASilentHostDoesNotDelayAStop(t *testing.T) {
	host, options := fake(t, GitHub)
	ctx, stop := context.WithCancel(t.Context())
	host.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		stop()
		<-r.Context().Done()
	})
	d := startDaemon(t, options)
	d.Run(ctx, time.Millisecond, func() Head { return at(pending, "a") })
	if d.errors > 0 {
		t.Errorf("the stop counts as an error:\n%s", &d.log)
	}
}
