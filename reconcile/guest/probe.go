package guest

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const probeLimit = 3 * time.Second

// Probes is the Check for tcp and http readiness.
type Probes struct{}

func probed(set *schema.NodeSet) bool {
	return set != nil && (set.Ready.Check == schema.CheckTCP || set.Ready.Check == schema.CheckHTTP)
}

// Concerns implements Check.
func (Probes) Concerns(cluster *schema.Cluster) bool {
	return slices.ContainsFunc(cluster.Sets, probed)
}

// Inspect probes each VM that is on. One without the address to probe stays unknown.
func (Probes) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var mu sync.Mutex
	var group sync.WaitGroup
	results := map[string]planner.Health{}
	for _, vm := range view.VMs() {
		set := view.Cluster.Set(vm.Mark.Set)
		if !probed(set) || vm.Phase != providers.Ready {
			continue
		}
		address := vm.Floating
		if !set.Ready.Probe.Floating && len(vm.Addresses) > 0 {
			address = vm.Addresses[0]
		}
		if !address.IsValid() {
			continue
		}
		group.Go(func() {
			health := planner.Health{Ready: true}
			if err := probe(ctx, set.Ready, address); err != nil {
				health = planner.Health{Detail: err.Error()}
			}
			mu.Lock()
			defer mu.Unlock()
			results[vm.ID] = health
		})
	}
	group.Wait()
	return func(state *planner.GuestState) { maps.Copy(state.Health, results) }
}

// Act implements Check. Probes have no actions.
func (Probes) Act(context.Context, planner.View, planner.Action) (bool, error) { return false, nil }

func probe(ctx context.Context, ready schema.Readiness, address netip.Addr) error {
	host := net.JoinHostPort(address.String(), fmt.Sprint(ready.Probe.Port))
	if ready.Check == schema.CheckTCP {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	target, err := url.ParseRequestURI(ready.Probe.Path)
	if err != nil {
		return err
	}
	target.Scheme, target.Host = "http", host
	if ready.Probe.HTTPS {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	// A bare transport uses no proxy and follows no redirect, so the answer is the node's own.
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: ready.Probe.Insecure}, //nolint:gosec // The plan asks for it.
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", target, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("GET %s answered %d", target, response.StatusCode)
	}
	return nil
}
