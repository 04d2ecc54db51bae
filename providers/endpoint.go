package providers

import (
	"errors"
	"net/netip"
	"slices"
	"time"
)

// A Route says what part resources have in a cluster's endpoint. The planner builds a new
// endpoint, then sends the clients there, and only then lets the old one go.
type Route struct {
	// Serving must be complete before the endpoint can take clients. The lb node is implied.
	Serving []Key
	// Leading show clients the way, as floating IPs and DNS records do.
	Leading []Key
	// Redirecting are like Leading, but their next write takes clients from where they are.
	Redirecting []Key
	// Outgoing are the objects whose delete or update takes an earlier endpoint away.
	Outgoing []Key
	// CachedUntil is how long clients may remember where Leading led before, by the site's clock.
	CachedUntil time.Time
	// Blocked says what a person has to do before clients are led away from the old endpoint.
	Blocked string
}

// An AddressName says what an address is for. It outlasts a change of the endpoint's kind.
type AddressName string

// The addresses that a record keeps.
const (
	APIAddress        AddressName = "api"
	IngressAddress    AddressName = "ingress"
	APIFloatingIP     AddressName = "apiFloatingIP"
	IngressFloatingIP AddressName = "ingressFloatingIP"
)

// A KnownAddress is one that the site chose and that others have come to rely on, in
// certificates, configs and DNS. If its object is deleted, only this address will do.
type KnownAddress struct {
	Name AddressName `json:"name"`
	// IPs has one for each IP version. It is empty until the site has chosen.
	IPs []netip.Addr `json:"ips,omitempty"`
	// Unrecorded is true where the site has chosen, and the record does not say what.
	Unrecorded bool `json:"unrecorded,omitempty"`
	// Refusal is why the site would not give it again, and RefusedPlan the hash of the plan at the time.
	Refusal     string `json:"refusal,omitempty"`
	RefusedPlan string `json:"refusedPlan,omitempty"`
	// Former holds the IPs that an approval gave up last, so that nodes lose the right to take them.
	Former []netip.Addr `json:"former,omitempty"`
}

// Equal reports whether a record would store the same of both.
func (a KnownAddress) Equal(b KnownAddress) bool {
	return a.Name == b.Name && slices.Equal(a.IPs, b.IPs) && a.Unrecorded == b.Unrecorded &&
		a.Refusal == b.Refusal && a.RefusedPlan == b.RefusedPlan && slices.Equal(a.Former, b.Former)
}

// KnownAddresses holds at most one of each name.
type KnownAddresses []KnownAddress

// Named returns the address of a name. One that the list lacks has yet to be chosen.
func (list KnownAddresses) Named(name AddressName) KnownAddress {
	for _, address := range list {
		if address.Name == name {
			return address
		}
	}
	return KnownAddress{Name: name}
}

// Refused returns a copy of the list that notes why the site would not give an address again.
func (list KnownAddresses) Refused(name AddressName, plan string, why error) KnownAddresses {
	list = slices.Clone(list)
	for i := range list {
		if list[i].Name == name {
			list[i].Refusal, list[i].RefusedPlan = why.Error(), plan
		}
	}
	return list
}

// A Reclaim is a resource's claim to a known address whose object is gone.
type Reclaim struct {
	Name AddressName
	// Obstacle says why the address cannot be had. Then the create waits for an approval of a new one.
	Obstacle string
}

// ErrAddressRefused is wrapped by the error of a create that was denied the address that it reclaims.
var ErrAddressRefused = errors.New("the site does not give it again")
