package main

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/internal/clouds"
)

// openshiftPlan FILE does the first step of docs/how-to/openshift-assets.md: it allocates a floating IP,
// sets $FLOATING to it, and writes the page's plan with that address.
func openshiftPlan(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	cloud, err := clouds.Load(clouds.FromFile(ts.Getenv("OS_CLIENT_CONFIG_FILE")), "lab", "")
	ts.Check(err)
	provider, err := openstack.AuthenticatedClient(ctx, cloud.Auth)
	ts.Check(err)
	neutron, err := openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{})
	ts.Check(err)
	pages, err := networks.List(neutron, networks.ListOpts{Name: "public"}).AllPages(ctx)
	ts.Check(err)
	public, err := networks.ExtractNetworks(pages)
	ts.Check(err)
	floating, err := floatingips.Create(ctx, neutron, floatingips.CreateOpts{FloatingNetworkID: public[0].ID}).Extract()
	ts.Check(err)
	ts.Setenv("FLOATING", floating.FloatingIP)

	page, err := os.ReadFile("../../docs/how-to/openshift-assets.md")
	ts.Check(err)
	plan := regexp.MustCompile("(?s)```cue\n(.*?)```").FindStringSubmatch(string(page))[1]
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(plan, "203.0.113.10", floating.FloatingIP, 1)), 0o600))
}
