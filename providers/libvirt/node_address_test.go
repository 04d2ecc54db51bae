package libvirt

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// says words a guest agent's reply. An interface is a MAC and its addresses, and "own" stands for the node's MAC.
func says(interfaces ...string) agentReply {
	var devices []string
	for _, device := range interfaces {
		words := strings.Fields(device)
		for i, address := range words[1:] {
			words[1+i] = fmt.Sprintf(`{"ip-address":%q,"prefix":24}`, address)
		}
		devices = append(devices, fmt.Sprintf(`{"hardware-address":%q,"ip-addresses":[%s]}`, words[0], strings.Join(words[1:], ",")))
	}
	return agentReply{text: `{"return":[` + strings.Join(devices, ",") + `]}`}
}

// run gives each of the fixture's nodes a running VM without an address.
func (s fixture) run() {
	for _, r := range s.expand() {
		if spec, isNode := r.Spec.(*nodeSpec); isNode {
			m := newMark(r.Mark, "default")
			d := &domain{Domain: *spec.definition(m, "/pool", schema.BootIgnition), mark: m, handle: virt.Domain{UUID: stableUUID(r.Mark)}}
			s.domains, s.objects = append(s.domains, d), append(s.objects, d.object(virt.DomainRunning, 0))
		}
	}
}

func TestAGuestsWordOnItsAddress(t *testing.T) {
	const plan = `network: existing: "bridge:br0", loadBalancer: {kind: "vip", apiAddress: "192.0.2.2", ingressAddress: "192.0.2.3"}, ready: tcp: 22
		nodes: {ctlplane: {}, worker: {replicas: 3, pins: "edge-worker-2": {site: "away", address: "192.0.2.22"}}}`
	const none = "tells none for its first interface: pin its mac and address"
	for name, test := range map[string]struct {
		reply agentReply
		want  string
	}{
		"by MAC":           {says("00:00:00:00:00:00 127.0.0.1", "02:42:00:00:00:01 10.88.0.1", "own fe80::1 2001:db8::5 192.0.2.5 192.0.2.6"), "[192.0.2.5]"},
		"moved to br-ex":   {says("own", "own 169.254.0.2 192.0.2.5"), "[192.0.2.5]"},
		"with virtual IPs": {says("own 192.0.2.2 192.0.2.3 192.0.2.5"), "[192.0.2.5]"},
		"IPv6 alone":       {says("own fe80::1 2001:db8::5"), "[2001:db8::5]"},
		"no node's":        {says("own 127.0.0.1 ::1 0.0.0.0 169.254.0.9 224.0.0.1 ::ffff:192.0.2.20 2001:db8::5%eth0 edge"), none},
		"another MAC's":    {says("52:54:00:00:00:09 192.0.2.5"), none},
		"no JSON":          {agentReply{text: "{"}, none},
		"a known node's":   {says("own 192.0.2.20"), "tells 192.0.2.20, which edge-worker-0 has too"},
		"another guest's":  {says("own 192.0.2.21"), "tells 192.0.2.21, which edge-worker-1 has too"},
		"a pinned one":     {says("own 192.0.2.22"), "tells 192.0.2.22, which edge-worker-2 has too"},
		"no agent":         {agentReply{err: errNoAgent}, "runs no qemu-guest-agent: pin its mac and address, or replace it"},
	} {
		s := newFixture(t, plan)
		s.run()
		vm := func(name string) *providers.Object {
			return &s.objects[slices.IndexFunc(s.objects, func(o providers.Object) bool { return o.Name == name })]
		}
		vm("edge-worker-0").Addresses = []netip.Addr{netip.MustParseAddr("192.0.2.20")}
		vm("edge-worker-2").Phase = providers.Stopped
		s.askGuests(t.Context(), []*schema.Cluster{s.cluster}, func(_ context.Context, asked []*domain) (replies []agentReply) {
			for _, d := range asked {
				reply, expected := map[string]agentReply{"edge-ctlplane-0": test.reply, "edge-worker-1": says("own 192.0.2.21")}[d.Name]
				if !expected {
					t.Errorf("%s is asked", d.Name)
				}
				reply.text = strings.ReplaceAll(reply.text, "own", strings.ToUpper(d.nics()[0].MAC))
				replies = append(replies, reply)
			}
			return replies
		})
		notes := func() []string {
			intents := []providers.Intent{{Name: "edge-ctlplane-0", Set: s.cluster.Set("ctlplane")}}
			return s.Expand(providers.Request{Fleet: s.fleet, Cluster: s.cluster, Objects: s.objects, Intents: intents}).Notes
		}
		addresses := vm("edge-ctlplane-0").Addresses
		if got := fmt.Sprint(addresses, notes()); !strings.Contains(got, test.want) || len(addresses)+len(notes()) != 1 {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
		if vm("edge-ctlplane-0").SelfReported != (len(addresses) > 0) || vm("edge-worker-0").SelfReported {
			t.Errorf("%s: a guest's word is not told from the site's", name)
		}
		if s.cluster.Set("ctlplane").Ready.Check = schema.CheckRunning; len(notes()) > 0 {
			t.Errorf("%s: an address that nothing needs is noted: %q", name, notes())
		}
	}
}

func TestAgentsThatHangKeepNoOtherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Enough hang to take all the calls that run at once.
		domains := make([]*domain, readsAtOnce+1)
		for i := range domains {
			domains[i] = &domain{handle: virt.Domain{ID: int32(i)}}
		}
		a := &agents{silent: map[virt.Domain]time.Time{}}
		observe := func(want string) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), agentLimit)
			defer cancel()
			var calls atomic.Int32
			began := time.Now()
			replies := a.askEach(ctx, domains, func(handle virt.Domain) (string, error) {
				if calls.Add(1); handle.ID < readsAtOnce {
					<-ctx.Done()
				}
				return "reply", ctx.Err()
			})
			if got := fmt.Sprintf("%d calls in %v, %q, %v", calls.Load(), time.Since(began), replies[readsAtOnce].text, replies[0].err); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		observe(`5 calls in 3s, "", its guest agent does not answer`)
		observe(`1 calls in 0s, "reply", its guest agent does not answer`)
		time.Sleep(agentRest + time.Second)
		observe(`5 calls in 3s, "", its guest agent does not answer`)
	})
}
