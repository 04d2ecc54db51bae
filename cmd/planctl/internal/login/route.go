// Package login works out how ssh reaches a node, and words that as its arguments.
package login

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// NoJump is the Jump that turns planctl's own choice off.
const NoJump = "none"

const sshPort = 22

// A Target is a VM with its surroundings.
type Target struct {
	VM      providers.Object
	Cluster *schema.Cluster
	Site    *schema.Site
	// Neighbours are the cluster's VMs on that site.
	Neighbours []providers.Object
}

// A hop is a node that ssh logs in to.
type hop struct {
	id, user string
	address  netip.Addr
}

// A route leads to a node directly, or through one of host and node.
type route struct {
	to hop
	// host is as ssh's ProxyJump takes it.
	host string
	node *hop
	// doubt says why it may not work.
	doubt string
}

// route chooses a jump host only if the user has not.
func (t Target) route(o Options) (r route, err error) {
	vm := t.VM
	own := ownAddress(vm)
	r.to = hop{vm.ID, t.userOf(vm), cmp.Or(usable(vm.Floating), own)}
	switch {
	case vm.Phase == providers.Stopped:
		return r, fmt.Errorf("%s is stopped, so nothing answers there; wake its cluster or reboot it, or read planctl node logs %[1]s", vm.Name)
	case !r.to.address.IsValid():
		return r, fmt.Errorf("%s has no address that planctl knows; planctl node logs %[1]s shows how far it has come", vm.Name)
	}
	closed := t.openness(vm) == shut && own.IsValid()
	switch {
	case o.Jump == NoJump || o.Jump == "" && o.namesProxy():
	case o.Jump != "":
		if r.host = o.Jump; closed {
			r.to.address = own
		}
	case t.Site.Libvirt != nil:
		if vm.BehindHost {
			r.host, r.doubt, err = hypervisor(t.Site)
		}
	case r.to.address == own || closed:
		if r.node = t.jumpNode(); r.node != nil {
			r.to.address = own
		} else {
			r.doubt = t.doubt()
		}
	}
	return r, err
}

func (t Target) userOf(vm providers.Object) string {
	return report.UserOf(t.Cluster, vm.Mark.Set, vm.Mark.Adopted != "")
}

// usable drops an address that is the user's own machine, or has a zone, which may be any text.
func usable(address netip.Addr) netip.Addr {
	if !address.IsGlobalUnicast() || address.Zone() != "" {
		return netip.Addr{}
	}
	return address
}

func ownAddress(vm providers.Object) netip.Addr {
	if len(vm.Addresses) == 0 {
		return netip.Addr{}
	}
	return usable(vm.Addresses[0])
}

// An openness says whether a node admits SSH from outside its network. The best comes first.
type openness int

const (
	open openness = iota
	// perhaps is a node with security groups that are not planctl's.
	perhaps
	shut
)

func (t Target) openness(vm providers.Object) openness {
	set := t.Cluster.Set(vm.Mark.Set)
	switch {
	case set == nil || t.Site.OpenStack == nil:
		return perhaps
	case t.Cluster.Firewall && len(t.Cluster.Access.SSH) > 0, slices.ContainsFunc(set.Rules, admitsSSH):
		return open
	case !t.Cluster.Firewall || len(set.SecurityGroups) > 0 || vm.Mark.Adopted != "":
		return perhaps
	}
	return shut
}

func admitsSSH(r schema.Rule) bool {
	covers := r.FirstPort == 0 || r.FirstPort <= sshPort && sshPort <= r.LastPort
	return covers && (r.Protocol == "" || r.Protocol == "tcp") && len(r.From) > 0
}

// jumpNode returns the running node whose floating IP is the best way in, or nil. An endpoint's
// address on a balancer or a virtual IP is no node's, and does not count.
func (t Target) jumpNode() *hop {
	candidates := slices.DeleteFunc(slices.Clone(t.Neighbours), func(vm providers.Object) bool {
		return vm.ID == t.VM.ID || vm.Phase != providers.Ready || !usable(vm.Floating).IsValid() || t.openness(vm) == shut
	})
	if len(candidates) == 0 {
		return nil
	}
	preferred := []schema.Role{schema.RoleCtlplane, schema.RoleLB} // the last most
	best := slices.MinFunc(candidates, func(a, b providers.Object) int {
		return cmp.Or(
			cmp.Compare(t.openness(a), t.openness(b)),
			cmp.Compare(slices.Index(preferred, b.Mark.Role), slices.Index(preferred, a.Mark.Role)),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return &hop{best.ID, t.userOf(best), best.Floating}
}

// doubt is for a node to which no other leads.
func (t Target) doubt() string {
	switch {
	case t.openness(t.VM) == shut:
		return fmt.Sprintf("cluster %s admits SSH only from its own network; add your address to access.ssh, or name a host there with --jump", t.Cluster.Name)
	case t.Cluster.Network.Existing != "":
		return "" // The user may well have a route to it.
	}
	return fmt.Sprintf("no running node of cluster %s has a floating IP to go through; unless you have a route to its network, name a host with --jump", t.Cluster.Name)
}

// ssh puts a jump host's words into a shell's command line as they are.
var (
	plainUser = regexp.MustCompile(`^(\w[\w.@-]*)?$`)
	plainHost = regexp.MustCompile(`^(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d+)?$`)
)

// hypervisor returns the jump host of a libvirt site, which a local one does not need.
func hypervisor(site *schema.Site) (host, doubt string, err error) {
	uri, err := url.Parse(site.Libvirt.URI)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("the uri of site %s is not a libvirt URI", site.Name)
	case uri.Host == "":
		return "", "", nil
	case uri.Scheme != "qemu+ssh":
		return "", fmt.Sprintf("the node's network is private to the host of site %s, whose uri is not for SSH; name that host with --jump", site.Name), nil
	}
	user := uri.User.Username()
	if !plainUser.MatchString(user) || !plainHost.MatchString(uri.Host) {
		return "", "", fmt.Errorf("the user or host in the uri of site %s has characters that are not safe to give to ssh; name the host with --jump", site.Name)
	}
	if user != "" {
		user += "@"
	}
	return user + uri.Host, "", nil
}
