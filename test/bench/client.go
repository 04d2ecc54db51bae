package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
)

// clientArgument makes this program the floor, or Heat's client: client STEP NAME NODES PARALLELISM.
const clientArgument = "client"

// pollEvery is how often a client asks whether the cloud has finished.
const pollEvery = time.Second

// A client makes plain calls to the lab, about what has a name that starts with its own.
type client struct {
	provider           *gophercloud.ProviderClient
	name               string
	nodes, parallelism int
}

// An item is any resource.
type item struct {
	ID, Name, Status string
	StackStatus      string `json:"stack_status"`
	Reason           string `json:"stack_status_reason"`
}

type object = map[string]any

func runClient(ctx context.Context) error {
	if len(os.Args) != 6 {
		return fmt.Errorf("usage: %s STEP NAME NODES PARALLELISM", clientArgument)
	}
	c, err := logIn(ctx, os.Getenv("OS_CLIENT_CONFIG_FILE"), os.Args[3])
	if err != nil {
		return err
	}
	c.nodes, _ = strconv.Atoi(os.Args[4]) // The benchmark wrote both.
	c.parallelism, _ = strconv.Atoi(os.Args[5])
	return map[string]func(context.Context) error{
		"floor-apply": c.apply, "floor-check": c.check, "floor-teardown": c.tearDown,
		"heat-apply": c.createStack, "heat-teardown": c.deleteStack,
	}[os.Args[2]](ctx)
}

func logIn(ctx context.Context, file, name string) (*client, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	auth, _, _, err := clouds.Parse(clouds.WithCloudName("lab"), clouds.WithCloudsYAML(strings.NewReader(string(text))))
	if err != nil {
		return nil, err
	}
	provider, err := openstack.AuthenticatedClient(ctx, auth)
	return &client{provider: provider, name: name}, err
}

// call sends a request to a path that starts with the service's type. If member is not
// empty, that member of the answer is read into reply.
func (c *client) call(ctx context.Context, method, path string, body any, member string, reply any) error {
	service, rest, _ := strings.Cut(path, "/")
	// With a version, gophercloud would ask the service for those that it has.
	base, err := c.provider.EndpointLocator(gophercloud.EndpointOpts{Type: service, Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		return err
	}
	options := &gophercloud.RequestOpts{JSONBody: body, OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}}
	var answer map[string]json.RawMessage
	if member != "" {
		options.JSONResponse = &answer
	}
	if _, err := c.provider.Request(ctx, method, base+rest, options); err != nil || member == "" { //nolint:bodyclose // gophercloud closes it.
		return err
	}
	return json.Unmarshal(answer[member], reply)
}

// A collection is where items of one kind are listed, made and deleted.
type collection struct{ path, plural, singular string }

var (
	servers  = collection{"compute/servers", "servers", "server"}
	ports    = collection{"network/v2.0/ports", "ports", "port"}
	networks = collection{"network/v2.0/networks", "networks", "network"}
	subnets  = collection{"network/v2.0/subnets", "subnets", "subnet"}
	groups   = collection{"network/v2.0/security-groups", "security_groups", "security_group"}
	flavors  = collection{"compute/flavors", "flavors", ""}
	images   = collection{"image/v2/images", "images", ""}
	// Only these lists have a server's status, or a flavor's size.
	serverDetails = collection{"compute/servers/detail", "servers", ""}
	flavorDetails = collection{"compute/flavors/detail", "flavors", ""}
)

// list returns the items of the first page whose names have a prefix. A page holds 1,000 servers.
func (c *client) list(ctx context.Context, of collection, prefix string) (found []item, err error) {
	var all []item
	err = c.call(ctx, http.MethodGet, of.path, nil, of.plural, &all)
	for _, it := range all {
		if strings.HasPrefix(it.Name, prefix) {
			found = append(found, it)
		}
	}
	return found, err
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if done, err := done(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// expectNodes checks a tool's work, past the proxy. With no nodes, nothing may be left.
func expectNodes(ctx context.Context, file, name string, nodes int) error {
	c, err := logIn(ctx, file, name)
	if err != nil {
		return err
	}
	kinds := []collection{serverDetails, ports}
	if nodes == 0 {
		kinds = append(kinds, networks, groups)
	}
	for _, of := range kinds {
		found, err := c.list(ctx, of, name)
		if err != nil {
			return err
		}
		if len(found) != nodes || of == serverDetails && running(found) != nodes {
			return fmt.Errorf("the lab should have %d %s of %s, and has %v", nodes, of.plural, name, found)
		}
	}
	return nil
}

func running(servers []item) (n int) {
	for _, server := range servers {
		if server.Status == "ACTIVE" {
			n++
		}
	}
	return n
}
