package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
)

const (
	webhookSecret = "the-secret-of-the-benchmark"
	// idleInterval leaves the daemon time to finish one pass before the next.
	idleInterval = 3 * time.Second
)

// A daemon is planctl serve, following a fleet's plans as a Git repository.
type daemon struct {
	*process
	url string
}

func (f *fleet) commit(ctx context.Context) error {
	for _, args := range [][]string{{"init", "-q", "-b", "main"}, {"add", "."}, {"commit", "-q", "--allow-empty", "-m", "Change"}} {
		git := append([]string{"-C", "plans", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"}, args...)
		if _, err := f.run(ctx, "git", git...); err != nil {
			return err
		}
	}
	return nil
}

// serve starts a daemon, and waits until it has seen that all is ready.
func (b *bench) serve(ctx context.Context, f *fleet, driftInterval time.Duration) (*daemon, error) {
	if err := f.commit(ctx); err != nil {
		return nil, err
	}
	if err := write(filepath.Join(f.dir, "secret"), webhookSecret); err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	d := &daemon{url: "http://" + free.Addr().String()}
	d.process, err = f.start(ctx, b.planctl, "serve", "--repo", filepath.Join(f.dir, "plans"), "--listen", free.Addr().String(),
		"--interval", "1h", "--drift-interval", driftInterval.String(), "--webhook-secret-file", "secret")
	if err != nil {
		return nil, err
	}
	return d, d.awaitNodes(f.size.clusters * f.size.nodes)
}

func (d *daemon) awaitNodes(nodes int) error {
	return d.await(time.Second, func() bool {
		response, err := http.Get(d.url + "/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		metrics, _ := io.ReadAll(response.Body) // A part counts too few.
		var ready float64
		for line := range strings.Lines(string(metrics)) {
			if strings.HasPrefix(line, "planctl_nodes_ready{") {
				ready += value(strings.Fields(line)[1])
			}
		}
		return int(ready) == nodes
	})
}

// startsPass reports whether a request is the one that each observation makes once, at its start.
func startsPass(r sandbox.Request) bool {
	return strings.HasSuffix(r.Path, "/servers/detail") && !r.Query.Has("marker")
}

// idle measures from the start of one pass to that of the next.
func (b *bench) idle(ctx context.Context) error {
	f, err := b.built(ctx, b.largeFleet())
	if err != nil {
		return err
	}
	d, err := b.serve(ctx, f, idleInterval)
	if err != nil {
		return err
	}
	defer d.kill()
	var passes atomic.Int64
	defer f.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
		if startsPass(r) {
			passes.Add(1)
		}
		return sandbox.Fault{}
	})()
	var all costs
	var last cost
	// The first two are left out, as they follow the loading of the plans.
	for pass := range int64(b.shortRuns) + 3 {
		if err := d.await(time.Millisecond, func() bool { return passes.Load() > pass }); err != nil {
			return err
		}
		now := d.used()
		if pass > 2 {
			all.add(cost{now.seconds - last.seconds - idleInterval.Seconds(), now.cpu - last.cpu, now.megabytes, float64(len(f.cloud.Requests()))})
		}
		last = now
		if len(f.cloud.Writes()) > 0 && pass > 0 {
			return fmt.Errorf("an idle pass wrote: %v", f.cloud.Writes()[0])
		}
		f.cloud.ResetRequests()
	}
	work := fmt.Sprintf("An idle pass over %v", f.size)
	b.figure(work, "planctl", all)
	b.atMost(work+", CPU seconds", all.cpu.median(), 2)
	b.atMost(work+", MB", all.megabytes.median(), 200)
	return nil
}

// push adds a worker to one cluster after another. The first write takes the lease.
func (b *bench) push(ctx context.Context) error {
	f, err := b.built(ctx, b.largeFleet())
	if err != nil {
		return err
	}
	d, err := b.serve(ctx, f, time.Hour)
	if err != nil {
		return err
	}
	defer d.kill()
	var toWrite, toServer costs
	for i := range min(b.shortRuns, f.size.clusters) {
		if err := d.awaitRest(f); err != nil {
			return err
		}
		if err := f.plan(clusterName(i), f.size.nodes+1); err != nil {
			return err
		}
		if err := f.commit(ctx); err != nil {
			return err
		}
		f.cloud.ResetRequests()
		before := d.used()
		if err := d.callWebhook(ctx); err != nil {
			return err
		}
		var peak float64
		for _, mark := range []struct {
			path string
			into *costs
		}{{"", &toWrite}, {"/servers", &toServer}} {
			if err := d.await(2*time.Millisecond, func() bool { return f.wrote(mark.path) }); err != nil {
				return err
			}
			now := d.used()
			peak = max(peak, now.megabytes)
			mark.into.add(cost{now.seconds - before.seconds, now.cpu - before.cpu, peak, float64(len(f.cloud.Requests()))})
		}
		if err := d.awaitNodes(f.size.clusters*f.size.nodes + i + 1); err != nil {
			return err
		}
	}
	work := fmt.Sprintf("A one-line push in %v, to ", f.size)
	b.figure(work+"the first write", "planctl", toWrite)
	b.figure(work+"the server's create", "planctl", toServer)
	b.atMost(work+"the first write, seconds", toWrite.seconds.median(), 1)
	return nil
}

// wrote reports whether there was a write to a path with this ending.
func (f *fleet) wrote(ending string) bool {
	for _, r := range f.cloud.Writes() {
		if strings.HasSuffix(r.Path, ending) {
			return true
		}
	}
	return false
}

// awaitRest waits until the daemon has neither made a request nor used the CPU for a while.
func (d *daemon) awaitRest(f *fleet) error {
	var last cost
	return d.await(time.Second, func() bool {
		before := last
		last = d.used()
		last.requests = float64(len(f.cloud.Requests()))
		return before.seconds > 0 && last.requests == before.requests && last.cpu-before.cpu < 0.02
	})
}

func (d *daemon) callWebhook(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url+"/webhook", nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Gitlab-Token", webhookSecret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("the webhook answers %s", response.Status)
	}
	return nil
}
