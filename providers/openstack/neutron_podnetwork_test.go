package openstack

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

// admitted returns all the ingress rules that the cloud has for a node.
func (d *kubeadmDriver) admitted(node string) (rules []string) {
	objects := d.person.objects()
	nodes := objects[securityGroupKey("edge", nodesGroup)]
	for _, id := range read[port](d.person, "port", objects[portKey("edge-"+node)].ID).SecurityGroups {
		for _, item := range read[securityGroup](d.person, "security_group", id).Rules {
			if r := item.rule.Value(); !r.Egress {
				rules = append(rules, strings.Replace(r.String(), nodes.ID, nodes.Name, 1))
			}
		}
	}
	slices.Sort(rules)
	return rules
}

func (d *kubeadmDriver) expectRules(node string, want ...[]string) {
	d.person.t.Helper()
	if got, want := d.admitted(node), slices.Sorted(slices.Values(slices.Concat(want...))); !slices.Equal(got, want) {
		d.person.t.Errorf("%s admits\n%q, want\n%q", node, got, want)
	}
}

var (
	toEveryNode = []string{
		"all from group edge-nodes", "icmp from 0.0.0.0/0", "tcp 22 from 10.0.0.0/24", "tcp 30000-32767 from 10.0.0.0/24", "udp 30000-32767 from 10.0.0.0/24",
	}
	fromPods  = []string{"all from 10.244.0.0/16"}
	toIngress = []string{"tcp 80 from 10.0.0.0/24", "tcp 443 from 10.0.0.0/24"}
	toAPI     = []string{"tcp 6443 from 0.0.0.0/0"}
)

func testAnyPodNetwork(t *testing.T, site conformance.Site) {
	d := newKubeadmDriver(newPerson(t, site), schema.LoadBalancer{Kind: schema.EndpointVIP}, schema.RoleCtlplane, schema.RoleArbiter)
	view := d.build()
	d.expectRules("ctlplane-0", toEveryNode, fromPods, toIngress, toAPI)
	d.expectRules("worker-0", toEveryNode, fromPods, toIngress)
	d.expectRules("arbiter-0", toEveryNode, fromPods)

	d.person.change("port", view.Object(portKey("edge-worker-0")).ID, byHand{"allowed_address_pairs": []ports.AddressPair{{IPAddress: "172.16.0.0/24"}}})
	d.converge()
	if pairs := d.pairsOf("worker-0"); !slices.Equal(pairs, []string{podRange.String(), "172.16.0.0/24"}) {
		t.Errorf("after a change by hand the worker has the pairs %v", pairs)
	}
}

func TestLBNodeIsNoPeer(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVM, Image: "haproxy"}, schema.RoleLB, schema.RoleCtlplane)
		d.build()
		d.expectRules("ctlplane-0", toEveryNode, fromPods, toIngress, toAPI)
		d.expectRules("lb-0", []string{"icmp from 0.0.0.0/0", "tcp 22 from 10.0.0.0/24"}, toIngress, toAPI)
		if pairs := d.pairsOf("lb-0"); len(pairs) > 0 {
			t.Errorf("the lb node has the pairs %v", pairs)
		}
	})
}

func TestPodNetworkBesideNeighbours(t *testing.T) {
	for name, c := range map[string]struct{ shared, rights bool }{"own": {}, "shared": {shared: true}, "shared with rights": {true, true}} {
		t.Run(name, func(t *testing.T) {
			asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
				if !c.shared {
					p.makeSubnets("campus", "10.0.0.0/24")
				} else if id := cloud.AddSharedNetwork("campus", netip.MustParsePrefix("10.0.0.0/24")); c.rights {
					cloud.AllowOnNetwork(id, "allowed_address_pairs")
				}
				d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointExternal, API: schema.Frontend{Address: netip.MustParseAddr("10.0.0.200")}}, schema.RoleCtlplane)
				d.Cluster.Network = schema.Network{Existing: "campus", OwnerRights: c.rights}
				routes := !c.shared || c.rights
				if notes := strings.Join(d.look().Notes, "\n"); strings.Contains(notes, "has to encapsulate") == routes {
					t.Errorf("the notes are %q", notes)
				}
				d.build()
				if routes {
					d.expectRules("ctlplane-0", toEveryNode, fromPods, toIngress, toAPI)
				} else {
					d.expectRules("ctlplane-0", toEveryNode, toIngress, toAPI)
				}
			})
		})
	}
}

func TestRangesOverlapAnExistingNetwork(t *testing.T) {
	for field, subnet := range map[string]string{"podCIDR": "10.244.3.0/24", "serviceCIDR": "10.100.0.0/24"} {
		asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
			p.makeSubnets("campus", subnet)
			d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVIP})
			d.Cluster.Network = schema.Network{Existing: "campus"}
			view := d.look()
			contains(t, view.Resource(portKey("edge-worker-0")).Fault, "kubeadm."+field+" overlaps subnet", subnet)
			if rules := view.Resource(securityGroupKey("edge", nodesGroup)).Fields[0].Value; strings.Contains(rules, fromPods[0]) {
				t.Errorf("the nodes would admit %s", rules)
			}
		})
	}
}
