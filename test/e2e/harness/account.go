package harness

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
)

// An API makes plain calls to one service. Any failure ends the test.
type API struct {
	t      *testing.T
	client *gophercloud.ServiceClient
}

// Fields is the JSON of a request.
type Fields = map[string]any

// An Account is one user's access to the lab.
type Account struct{ Keystone, Nova, Neutron, Cinder, Glance, Octavia, Designate API }

func logIn(t *testing.T, auth gophercloud.AuthOptions) Account {
	t.Helper()
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	check(t, err)
	provider.HTTPClient.Timeout = patience
	check(t, openstack.Authenticate(t.Context(), provider, auth))
	api := func(client *gophercloud.ServiceClient, err error) API {
		check(t, err)
		return API{t, client}
	}
	var public gophercloud.EndpointOpts
	account := Account{
		Keystone:  api(openstack.NewIdentityV3(provider, public)),
		Nova:      api(openstack.NewComputeV2(provider, public)),
		Neutron:   api(openstack.NewNetworkV2(provider, public)),
		Cinder:    api(openstack.NewBlockStorageV3(provider, public)),
		Glance:    api(openstack.NewImageV2(provider, public)),
		Octavia:   api(openstack.NewLoadBalancerV2(provider, public)),
		Designate: api(openstack.NewDNSV2(provider, public)),
	}
	account.Nova.client.Microversion = "2.79"
	return account
}

// request does not use the test's context, which has ended by the time of a cleanup.
func (a API) request(method, path string, options gophercloud.RequestOpts) error {
	options.OkCodes = []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}
	_, err := a.client.Request(context.Background(), method, a.client.ServiceURL(path), &options) //nolint:bodyclose // gophercloud closes it
	return err
}

// Call sends body and decodes the answer into reply. Either may be nil.
func (a API) Call(method, path string, body, reply any) {
	a.t.Helper()
	check(a.t, a.request(method, path, gophercloud.RequestOpts{JSONBody: body, JSONResponse: reply}))
}

// Create posts {kind: fields} to the collection of that kind, and returns the new ID.
func (a API) Create(kind string, fields Fields) string {
	a.t.Helper()
	var reply map[string]struct{ ID string }
	a.Call(http.MethodPost, kind+"s", Fields{kind: fields}, &reply)
	return reply[kind].ID
}

// Delete deletes what is at a path.
func (a API) Delete(path string) {
	a.t.Helper()
	a.Call(http.MethodDelete, path, nil, nil)
}

// List returns the objects under key. They must fit one page.
func (a API) List(path, key string) (objects []Object) {
	a.t.Helper()
	var page map[string]json.RawMessage
	a.Call(http.MethodGet, path, nil, &page)
	var links []struct{ Rel string }
	if text, found := page[key+"_links"]; found {
		check(a.t, json.Unmarshal(text, &links))
	}
	if page["next"] != nil || len(links) > 0 && links[0].Rel == "next" {
		a.t.Fatalf("%s has more than one page", path)
	}
	check(a.t, json.Unmarshal(page[key], &objects))
	return objects
}

// ID returns the ID of the one object of this name in a collection.
func (a API) ID(collection, name string) string {
	a.t.Helper()
	var ids []string
	for _, object := range a.List(collection, collection) {
		if object.Name == name {
			ids = append(ids, object.ID)
		}
	}
	if len(ids) != 1 {
		a.t.Fatalf("the lab has %d %s named %q", len(ids), collection, name)
	}
	return ids[0]
}
