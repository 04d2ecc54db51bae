package login

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func node(role schema.Role, own, floating string) providers.Object {
	vm := providers.Object{ID: string(role), Phase: providers.Ready, Mark: providers.Mark{Set: string(role), Role: role}}
	vm.Name, vm.Addresses = string(role), []netip.Addr{netip.MustParseAddr(own)}
	if floating != "" {
		vm.Floating = netip.MustParseAddr(floating)
	}
	return vm
}

// worker has no floating IP, and its neighbours, an lb node and a ctlplane, have.
func worker() Target {
	return Target{
		VM:         node("worker", "10.0.0.3", ""),
		Neighbours: []providers.Object{node("ctlplane", "10.0.0.2", "192.0.2.2"), node("lb", "10.0.0.1", "192.0.2.1")},
		Site:       &schema.Site{Name: "east", OpenStack: &schema.OpenStackSite{}},
		Cluster: &schema.Cluster{
			Name: "edge", Firewall: true, Access: schema.Access{SSH: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}},
			Sets: []*schema.NodeSet{{Name: "ctlplane"}, {Name: "lb"}, {Name: "worker"}},
		},
	}
}

func onLibvirt(uri string, behindHost bool) func(*Target) {
	return func(t *Target) {
		t.Site, t.VM.BehindHost = &schema.Site{Name: "home", Libvirt: &schema.LibvirtSite{URI: uri}}, behindHost
	}
}

func TestRoutes(t *testing.T) {
	onlyCtlplaneAdmits := func(t *Target) {
		t.Cluster.Sets[0].Rules = []schema.Rule{{Protocol: "tcp", FirstPort: 22, LastPort: 22, From: t.Cluster.Access.SSH}}
		t.Cluster.Access.SSH = nil
	}
	for name, c := range map[string]struct {
		change func(*Target)
		// want is the jump host and the address, or part of the error. doubt is part of the warning.
		want, doubt string
	}{
		"the lb node first":   {func(*Target) {}, "192.0.2.1 > 10.0.0.3", ""},
		"then a ctlplane":     {func(t *Target) { t.Neighbours[1].Phase = providers.Stopped }, "192.0.2.2 > 10.0.0.3", ""},
		"one that admits SSH": {onlyCtlplaneAdmits, "192.0.2.2 > 10.0.0.3", ""},
		"a floating IP":       {func(t *Target) { t.VM = t.Neighbours[1] }, " > 192.0.2.1", ""},
		"one that is shut":    {func(t *Target) { onlyCtlplaneAdmits(t); t.VM = t.Neighbours[1] }, "192.0.2.2 > 10.0.0.1", ""},
		"all are shut":        {func(t *Target) { t.Cluster.Access.SSH = nil }, " > 10.0.0.3", "access.ssh"},
		"no floating IP":      {func(t *Target) { t.Neighbours = nil }, " > 10.0.0.3", "--jump"},
		"Cluster API":         {func(t *Target) { t.Site, t.Cluster.Access.SSH = &schema.Site{CAPI: &schema.CAPISite{}}, nil }, "192.0.2.1 > 10.0.0.3", ""},
		"a local host":        {onLibvirt("qemu:///system", true), " > 10.0.0.3", ""},
		"a remote host":       {onLibvirt("qemu+ssh://me@kvm:2222/system", true), "me@kvm:2222 > 10.0.0.3", ""},
		"by IPv6":             {onLibvirt("qemu+ssh://[fd00::1]/system", true), "[fd00::1] > 10.0.0.3", ""},
		"a bridge":            {onLibvirt("qemu+ssh://kvm/system", false), " > 10.0.0.3", ""},
		"TLS":                 {onLibvirt("qemu+tls://kvm/system", true), " > 10.0.0.3", "not for SSH"},
		"an option as host":   {onLibvirt("qemu+ssh://-v/system", true), "not safe", ""},
		"an option as user":   {onLibvirt("qemu+ssh://-v@kvm/system", true), "not safe", ""},
		"a command as user":   {onLibvirt("qemu+ssh://a%3Bid@kvm/system", true), "not safe", ""},
		"a second host":       {onLibvirt("qemu+ssh://a,b/system", true), "not safe", ""},
		"text in an address":  {func(t *Target) { t.VM = node("worker", "fd00::1%;id", "") }, "has no address", ""},
		"no address":          {func(t *Target) { t.VM.Addresses = nil }, "has no address", ""},
	} {
		target := worker()
		c.change(&target)
		r, err := target.route(Options{})
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %v, want %s", name, err, c.want)
			}
			continue
		}
		if r.node != nil {
			r.host = r.node.address.String()
		}
		if got := r.host + " > " + r.to.address.String(); got != c.want || !strings.Contains(r.doubt, c.doubt) || c.doubt == "" && r.doubt != "" {
			t.Errorf("%s: got %q and the doubt %q, want %q and %q", name, got, r.doubt, c.want, c.doubt)
		}
	}
}

func TestTheJumpNodesCommandIsQuoted(t *testing.T) {
	target := worker()
	target.Neighbours[1].ID = "A/$(id) %h"
	target.Cluster.Set("lb").Machine.SSHKeys = []string{"key"}
	words, _, err := Command(target, Options{User: "ubuntu", Identities: []string{"my 100%"}})
	want := `ProxyCommand=ssh -W "[%h]:%p" -i 'my 100%%' -o HostKeyAlias=planctl-a-id-h -o CheckHostIP=no -o User=core -- 192.0.2.1`
	if err != nil || words[2] != want {
		t.Errorf("got %q, want %q: %v", words, want, err)
	}
}
