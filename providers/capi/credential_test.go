package capi

import (
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
)

func TestCredentialRoles(t *testing.T) {
	for _, c := range []struct {
		held         []openstack.Role
		stated, want string
	}{
		{roles("admin", "Member", "reader", "load-balancer_member", "heat_stack_owner"), "", "Member, load-balancer_member, reader"},
		{roles("admin", "member", "k8s"), `credentialRoles: ["k8s", "member"], `, "k8s, member"},
		{roles("admin", "k8s"), "", "the OpenStack login lacks the role member: name those of admin, k8s that a cluster needs in the site's credentialRoles"},
		{roles("member"), `credentialRoles: ["k8s"], `, `the OpenStack login lacks the role "k8s" of credentialRoles: it has member`},
	} {
		w := emptyWorld(t)
		w.roles = c.held
		inv := w.inventory(loadFleet(t, "capi: {", "capi: {"+c.stated))
		credential := inv.expandCredential(inv.cluster("edge"), providers.Mark{})[0]
		if got := roleNames(credential.Spec.(credentialSpec).roles) + credential.Fault; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestCredentialWithMoreRolesIsOnlyNoted(t *testing.T) {
	w := newWorld(t)
	w.credentials[0].Roles = roles("admin", "member")
	if got := describe(w.plan(loadFleet(t), "")); !strings.HasPrefix(got, "the cluster's credential has roles that it does not need (admin)") {
		t.Errorf("the diff has %q", got)
	}
}

func TestCredentialIsKnownWithoutItsSecret(t *testing.T) {
	record, err := providers.Record{Inventory: providers.Inventory{Shared: []providers.Reference{
		{Kind: kindCredential, ID: "c1"}, {Kind: kindCredential, ID: "c2"}, {Kind: kindSecret, ID: "s"},
	}}}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	c := cluster{namespace: &metav1.ObjectMeta{Annotations: map[string]string{annotationRecord: string(record), annotationIssued + "c2": "ann"}}}
	if got, want := c.issued(), map[string]string{"c1": unknownUser, "c2": "ann"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
