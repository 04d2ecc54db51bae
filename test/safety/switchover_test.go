package safety

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A way is all that a client passes on its way into a cluster, as the cloud tells it.
type way struct {
	Recordsets []struct {
		Name    string
		Records []string
	}
	FloatingIPs []struct {
		ID      string
		Address string `json:"floating_ip_address"`
		Fixed   string `json:"fixed_ip_address"`
	}
	Ports []struct {
		ID, Name, Description string
		Network               string     `json:"network_id"`
		Device                string     `json:"device_id"`
		IPs                   []portAddr `json:"fixed_ips"`
		Pairs                 []portAddr `json:"allowed_address_pairs"`
	}
	LoadBalancers []struct {
		Address   string `json:"vip_address"`
		Status    string `json:"provisioning_status"`
		Listeners []struct{ ID string }
	}
	servers []sandbox.Server
}

type portAddr struct {
	Address string `json:"ip_address"`
}

func (p person) way() (found way) {
	for _, path := range []string{"/dns/v2/recordsets?limit=1000", "/network/v2.0/floatingips", "/network/v2.0/ports", "/load-balancer/v2/lbaas/loadbalancers"} {
		must(json.Unmarshal(p.send(http.MethodGet, path, "").Body.Bytes(), &found))
	}
	found.servers = p.cloud.Servers()
	return found
}

// resolves reports whether a host of the cluster's, under any domain, leads to something that serves.
func (w way) resolves(host string) bool {
	for _, set := range w.Recordsets {
		if strings.HasPrefix(set.Name, host+".edge.") && w.serves(set.Records[0]) {
			return true
		}
	}
	return false
}

func (w way) serves(address string) bool {
	for _, f := range w.FloatingIPs {
		if f.Address == address {
			return f.Fixed != "" && w.serves(f.Fixed)
		}
	}
	for _, b := range w.LoadBalancers {
		if b.Address == address && b.Status != "PENDING_DELETE" && len(b.Listeners) == 4 {
			return true
		}
	}
	for _, p := range w.Ports {
		isCtlplane := strings.HasPrefix(p.Name, "edge-ctlplane")
		runs := func(s sandbox.Server) bool {
			return s.ID == p.Device && s.Status == "ACTIVE" && (isCtlplane || s.Metadata["planctl:members:control:0"] != "")
		}
		has := slices.Contains(p.IPs, portAddr{address}) || isCtlplane && slices.Contains(p.Pairs, portAddr{address})
		if has && slices.ContainsFunc(w.servers, runs) {
			return true
		}
	}
	return false
}

func (p person) unreachable() []string {
	now := p.way()
	return slices.DeleteFunc([]string{"api", "api-int", "*.apps"}, now.resolves)
}

// named is a lone ctlplane with DNS records and a kind of endpoint.
func named(kind string) plan {
	p := plan{}.and(`dns: {zone: "example.com", ttl: 30}`)
	switch kind {
	case "none":
		return p
	case "vm":
		return p.behind(kind).and("nodes: lb: replicas: 1")
	}
	return p.behind(kind)
}

// stumble approves a change once, and carries it out in processes that are each killed after one write.
func (w *world) stumble(t *testing.T, afterWrite func(write string)) {
	t.Helper()
	digest := clusterOf(t, w.diff(), "edge").Digest
	for range 60 {
		last := ""
		p := w.newProcess(reconcile.Options{Approve: digest})
		p.faultAt = func(write string) fault {
			if strings.Contains(write, "planctl-record") {
				return ""
			}
			last = write
			return killAfter
		}
		report := p.sync(w.head()).wait()
		if last == "" {
			if !report.Converged() || !w.diff().Converged() {
				t.Fatalf("one approval was not enough:\n%s", describe(report))
			}
			return
		}
		afterWrite(last)
		digest = ""
		time.Sleep(46 * time.Second) // the dead one's lease
	}
	t.Fatal("the change does not end")
}

func TestClientsAreServedThroughoutAChangeOfEndpoint(t *testing.T) {
	kinds := []string{"none", "vm", "octavia", "vip"}
	changes := map[string][2]plan{
		"domain":          {named("vip"), named("vip").and(`dns: domain: "eu.example.com"`)},
		"domain and kind": {named("vip"), named("vm").and(`dns: domain: "eu.example.com"`)},
		"no floating IP":  {named("vip"), named("vip").and("loadBalancer: apiFloatingIP: false")},
		"no lb node":      {named("vm"), named("none").behind("vm")},
	}
	for _, from := range kinds {
		for _, to := range kinds {
			if from != to {
				changes[from+" to "+to] = [2]plan{named(from), named(to)}
			}
		}
	}
	for name, plans := range changes {
		t.Run(name, func(t *testing.T) {
			var fresh map[string]int
			inWorld(t, func(_ *testing.T, w *world) { w.build(plans[1]); fresh = w.inventory() })
			scenario(t, plans[:1], func(t *testing.T, w *world) {
				client := w.person()
				w.push(plans[1])
				w.stumble(t, func(write string) {
					if lost := client.unreachable(); len(lost) > 0 {
						t.Fatalf("after %s, %v lead nowhere", write, lost)
					}
				})
				equal(t, "what the cloud holds", w.inventory(), fresh)
			})
		})
	}
}

func TestTheOldEndpointServesWhileTheNewOneFails(t *testing.T) {
	refuse := func(pattern string) func(*world) func() {
		return func(w *world) func() {
			return w.cloud.Intercept(sandbox.Always(pattern, sandbox.Fault{Status: http.StatusBadRequest}))
		}
	}
	doom := func(outcome sandbox.BuildOutcome) func(*world) func() {
		return func(w *world) func() {
			w.setQuirks(sandbox.Quirks{BuildOutcome: func(string) sandbox.BuildOutcome { return outcome }})
			return nil
		}
	}
	for name, c := range map[string]struct {
		from, to plan
		// spoil returns how to fix the cloud, if that is enough.
		spoil func(*world) (fix func())
	}{
		"no balancer":         {named("vm"), named("octavia"), refuse("POST .*/loadbalancers")},
		"no listener":         {named("vip"), named("octavia"), refuse("POST .*/listeners")},
		"no pairs":            {named("octavia"), named("vip"), refuse("PUT .*/ports/")},
		"no backends":         {named("vip"), named("vm"), refuse("POST .*/metadata")},
		"no move":             {named("octavia"), named("vm"), refuse("PUT .*/floatingips/")},
		"no record":           {named("vip"), named("vip").and(`dns: domain: "eu.example.com"`), refuse("POST .*/recordsets")},
		"no host for lb node": {named("octavia"), named("vm"), doom(sandbox.NoValidHost)},
		"stuck lb node":       {named("vip"), named("vm"), doom(sandbox.StuckInBuild)},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{c.from}, func(t *testing.T, w *world) {
				fix := c.spoil(w)
				w.push(c.to)
				equal(t, "whether it converged", w.approve(clusterOf(t, w.diff(), "edge").Digest).Converged(), false)
				equal(t, "the names that lead nowhere", w.person().unreachable(), []string{})
				if fix != nil {
					fix()
					w.build(c.to)
				}
			})
		})
	}
}

func TestClientsStayUntilTheLBNodePassesItsCheck(t *testing.T) {
	scenario(t, []plan{named("vip")}, func(t *testing.T, w *world) {
		w.push(named("vm"))
		p := w.newProcess(reconcile.Options{Approve: clusterOf(t, w.diff(), "edge").Digest})
		p.faultAt = func(write string) fault {
			if strings.HasSuffix(write, "servers edge-lb-0") {
				return killAfter
			}
			return ""
		}
		p.sync(w.head()).wait()
		w.sicken(true, "edge-lb-0")
		held(t, w.sync(), "edge", planner.HoldTurn, "waits until the new endpoint serves")
		for _, write := range w.written() {
			if strings.Contains(write, "floatingips") || strings.Contains(write, "recordsets/") || strings.HasPrefix(write, "DELETE") {
				t.Errorf("%s came before the lb node was ready", write)
			}
		}
		w.sicken(false, "edge-lb-0")
		w.build(named("vm"))
	})
}

func TestAnLBNodeIsProbedOnAFloatingIPBeforeItHasTheAPIs(t *testing.T) {
	scenario(t, []plan{named("vip")}, func(t *testing.T, w *world) {
		public := w.person().way().addresses()["edge-api floating"]
		w.push(named("vm").and(`nodes: lb: ready: {tcp: 6443, address: "floating"}`))
		equal(t, "whether it converged", w.approve(clusterOf(t, w.diff(), "edge").Digest).Converged(), true)
		equal(t, "the lb node's floating IP", w.person().way().addresses()["edge-lb-0 floating"], public)
		equal(t, "the floating IPs", w.inventory()["floating-ip"], 1)
	})
}

func TestTheOldEndpointOutlastsCachedAnswers(t *testing.T) {
	slow := func(kind string) plan { return plan{}.behind(kind).and(`dns: {zone: "example.com", ttl: 600}`) }
	scenario(t, []plan{slow("vip")}, func(t *testing.T, w *world) {
		var redirected, deleted time.Time
		w.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
			if r.Method == http.MethodPut && strings.Contains(r.Path, "recordsets") {
				redirected = time.Now()
			} else if r.Method == http.MethodDelete && strings.Contains(r.Path, "floatingips") {
				deleted = time.Now()
			}
			return sandbox.Fault{}
		})
		w.push(slow("octavia"))
		equal(t, "whether it converged", w.approve(clusterOf(t, w.diff(), "edge").Digest).Converged(), true)
		if lag := deleted.Sub(redirected); redirected.IsZero() || lag < 599*time.Second {
			t.Errorf("the floating IP of ingress went %s after *.apps had left it", lag)
		}
	})
}

func TestAFloatingIPGoesOnlyOnceItsSuccessorIsAttached(t *testing.T) {
	scenario(t, []plan{named("vip")}, func(t *testing.T, w *world) {
		client := w.person()
		theirs := client.way().FloatingIPs[0]
		for _, f := range client.way().FloatingIPs {
			if f.Fixed == "" {
				theirs = f
			}
		}
		delete(w.foreign, theirs.ID)
		for _, step := range []struct {
			to      plan
			refused string
		}{
			{named("vip").and(fmt.Sprintf("loadBalancer: apiFloatingIP: %q", theirs.Address)), "PUT .*/floatingips/" + theirs.ID},
			{named("vip"), "POST .*/floatingips"},
		} {
			fix := w.cloud.Intercept(sandbox.Always(step.refused, sandbox.Fault{Status: http.StatusBadRequest}))
			w.push(step.to)
			equal(t, "whether it converged", w.approve(held(t, w.diff(), "edge", planner.HoldApproval)).Converged(), false)
			equal(t, "the names that lead nowhere", client.unreachable(), []string{})
			fix()
			w.build(step.to)
			equal(t, "the names that lead nowhere", client.unreachable(), []string{})
		}
		equal(t, "the floating IPs, with the user's", len(client.way().FloatingIPs), 3)
	})
}

func TestEndpointsThatShareAStatedAddressTakeTurns(t *testing.T) {
	const pinned = `loadBalancer: apiAddress: "10.0.0.200"`
	scenario(t, []plan{named("vm").and(pinned)}, func(t *testing.T, w *world) {
		for _, kind := range []string{"octavia", "vm", "vip", "vm"} {
			w.push(named(kind).and(pinned))
			report := w.approve(held(t, w.diff(), "edge", planner.HoldApproval, "down meanwhile"))
			if !report.Converged() || !w.person().way().serves("10.0.0.200") {
				t.Fatalf("%s has not taken over:\n%s", kind, describe(report))
			}
		}
	})
}

func TestATeardownEndsAChangeOfDomain(t *testing.T) {
	scenario(t, []plan{named("vip")}, func(t *testing.T, w *world) {
		fix := w.cloud.Intercept(sandbox.Always("DELETE .*/recordsets", sandbox.Fault{Status: http.StatusBadRequest}))
		w.push(named("vip").and(`dns: domain: "eu.example.com"`))
		w.approve(clusterOf(t, w.diff(), "edge").Digest)
		equal(t, "the records under both domains", w.inventory()["record-set"], 8)
		fix()
		w.build(plan{}.absent())
		equal(t, "the records that are left", w.inventory()["record-set"], 0)
	})
}
