package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// An Object is anything in a project. A field that its kind lacks is zero.
type Object struct {
	ID, Name, Status string
	// Revision goes up with each change of a Neutron resource.
	Revision int `json:"revision_number"`

	// Of a server:
	Flavor struct {
		Name string `json:"original_name"`
	}
	Volumes  []struct{ ID string } `json:"os-extended-volumes:volumes_attached"`
	Metadata map[string]string

	// Of a volume, and the size also of an image:
	Size       int
	VolumeType string `json:"volume_type"`

	// Of a port:
	NetworkID   string `json:"network_id"`
	DeviceID    string `json:"device_id"`
	DeviceOwner string `json:"device_owner"`
	FixedIPs    []struct {
		Address string `json:"ip_address"`
	} `json:"fixed_ips"`
	Pairs []struct {
		Address string `json:"ip_address"`
	} `json:"allowed_address_pairs"`

	// Of a floating IP:
	Floating    string `json:"floating_ip_address"`
	PortID      string `json:"port_id"`
	Description string

	// Of a record set:
	Records []string
}

// A kind is one collection of one service. In query, PROJECT stands for the project's ID,
// as those lists also show what other projects share.
type kind struct {
	name        string
	api         func(Account) API
	path, query string
}

func nova(a Account) API      { return a.Nova }
func neutron(a Account) API   { return a.Neutron }
func cinder(a Account) API    { return a.Cinder }
func glance(a Account) API    { return a.Glance }
func octavia(a Account) API   { return a.Octavia }
func designate(a Account) API { return a.Designate }

const (
	owned       = "?project_id=PROJECT"
	ownedImages = "?owner=PROJECT&visibility=all&limit=1000"
)

var (
	servers        = kind{"servers", nova, "servers", "/detail"}
	volumes        = kind{"volumes", cinder, "volumes", "/detail"}
	floatingIPs    = kind{"floating IPs", neutron, "floatingips", owned}
	ports          = kind{"ports", neutron, "ports", owned}
	securityGroups = kind{"security groups", neutron, "security-groups", owned}
	balancers      = kind{"load balancers", octavia, "lbaas/loadbalancers", ""}

	// kinds is in an order in which they can be deleted.
	kinds = []kind{
		balancers,
		{"DNS zones", designate, "zones", ""},
		servers,
		{"server groups", nova, "os-server-groups", ""},
		volumes,
		floatingIPs,
		ports,
		{"routers", neutron, "routers", owned},
		{"subnets", neutron, "subnets", owned},
		{"networks", neutron, "networks", owned},
		{"security group rules", neutron, "security-group-rules", owned},
		securityGroups,
		{"images", glance, "images", ownedImages},
		{"hidden images", glance, "images", ownedImages + "&os_hidden=true"},
	}
)

func (p *Project) list(k kind) []Object {
	p.t.Helper()
	key := strings.ReplaceAll(strings.TrimPrefix(path.Base(k.path), "os-"), "-", "_")
	objects := k.api(p.Account).List(k.path+strings.ReplaceAll(k.query, "PROJECT", p.ID), key)
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return objects
}

// Servers returns the project's servers, by name.
func (p *Project) Servers() []Object { return p.list(servers) }

// Volumes returns the project's volumes, by name.
func (p *Project) Volumes() []Object { return p.list(volumes) }

// Ports returns the project's ports, by name.
func (p *Project) Ports() []Object { return p.list(ports) }

// FloatingIPs returns the project's floating IPs.
func (p *Project) FloatingIPs() []Object { return p.list(floatingIPs) }

// Inventory returns all that the project holds, by kind.
func (p *Project) Inventory() map[string][]Object {
	p.t.Helper()
	// Neutron makes the group "default", and its rules, when a project first lists its groups.
	p.list(securityGroups)
	inventory := map[string][]Object{}
	for _, k := range kinds {
		inventory[k.name] = p.list(k)
	}
	return inventory
}

// empty deletes what a test has left, as deleting a project deletes nothing in it.
func (p *Project) empty() {
	for _, k := range kinds {
		Eventually(p.t, "the "+k.name+" to go", func() error {
			var left []error
			for _, object := range p.list(k) {
				if k.name != securityGroups.name || object.Name != "default" {
					left = append(left, errors.Join(fmt.Errorf("%s is left", object.ID), p.remove(k, object)))
				}
			}
			return errors.Join(left...)
		})
	}
}

func (p *Project) remove(k kind, object Object) error {
	if object.DeviceOwner == "network:router_interface" {
		return p.Neutron.request(http.MethodPut, "routers/"+object.DeviceID+"/remove_router_interface",
			gophercloud.RequestOpts{JSONBody: Fields{"port_id": object.ID}})
	}
	if k.name == balancers.name {
		object.ID += "?cascade=true"
	}
	return k.api(p.Account).request(http.MethodDelete, k.path+"/"+object.ID, gophercloud.RequestOpts{})
}
