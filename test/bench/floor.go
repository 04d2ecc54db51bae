package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
)

// The floor makes only the calls that the work needs, as many at once as it may. It keeps
// no record, checks no quota and survives no fault.

func (c *client) check(ctx context.Context) error {
	var group errgroup.Group
	for _, of := range []collection{serverDetails, ports, networks, subnets, groups, flavorDetails, images} {
		group.Go(func() error {
			_, err := c.list(ctx, of, c.name)
			return err
		})
	}
	return group.Wait()
}

// apply makes the nodes that are missing, and waits until all run.
func (c *client) apply(ctx context.Context) error {
	var image, flavor, network, securityGroup item
	var existing []item
	var group errgroup.Group
	group.Go(func() (err error) { image, err = c.find(ctx, images, labImage); return err })
	group.Go(func() (err error) { flavor, err = c.find(ctx, flavors, labFlavor); return err })
	group.Go(func() (err error) { existing, err = c.list(ctx, servers, c.name); return err })
	group.Go(func() (err error) {
		securityGroup, err = c.find(ctx, groups, c.name)
		if err == nil && securityGroup.ID == "" {
			securityGroup, err = c.create(ctx, groups, object{"name": c.name})
		}
		return err
	})
	group.Go(func() (err error) {
		network, err = c.find(ctx, networks, c.name)
		if err != nil || network.ID != "" {
			return err
		}
		network, err = c.create(ctx, networks, object{"name": c.name})
		if err == nil {
			_, err = c.create(ctx, subnets, object{"name": c.name, "network_id": network.ID, "cidr": labCIDR, "ip_version": 4})
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	group.SetLimit(c.parallelism)
	for i := len(existing); i < c.nodes; i++ {
		group.Go(func() error {
			name := fmt.Sprint(c.name, "-", i)
			port, err := c.create(ctx, ports, object{"name": name, "network_id": network.ID, "security_groups": []string{securityGroup.ID}})
			if err == nil {
				_, err = c.create(ctx, servers, object{
					"name": name, "imageRef": image.ID, "flavorRef": flavor.ID, "networks": []object{{"port": port.ID}},
					"user_data": base64.StdEncoding.EncodeToString([]byte(labUserData)),
				})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		all, err := c.list(ctx, serverDetails, c.name)
		if i := slices.IndexFunc(all, func(server item) bool { return server.Status == "ERROR" }); i >= 0 {
			return false, fmt.Errorf("%s failed to build", all[i].Name)
		}
		return running(all) == c.nodes, err
	})
}

func (c *client) tearDown(ctx context.Context) error {
	if err := c.deleteAll(ctx, servers); err != nil {
		return err
	}
	if err := poll(ctx, func() (bool, error) {
		left, err := c.list(ctx, servers, c.name)
		return len(left) == 0, err
	}); err != nil {
		return err
	}
	if err := c.deleteAll(ctx, ports); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return c.deleteAll(ctx, networks) })
	group.Go(func() error { return c.deleteAll(ctx, groups) })
	return group.Wait()
}

// find returns the item with a name, or the zero item.
func (c *client) find(ctx context.Context, in collection, name string) (item, error) {
	found, err := c.list(ctx, in, name)
	if i := slices.IndexFunc(found, func(it item) bool { return it.Name == name }); i >= 0 {
		return found[i], err
	}
	return item{}, err
}

func (c *client) create(ctx context.Context, in collection, body object) (made item, err error) {
	err = c.call(ctx, http.MethodPost, in.path, object{in.singular: body}, in.singular, &made)
	return made, err
}

func (c *client) deleteAll(ctx context.Context, of collection) error {
	found, err := c.list(ctx, of, c.name)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(c.parallelism)
	for _, it := range found {
		group.Go(func() error { return c.call(ctx, http.MethodDelete, of.path+"/"+it.ID, nil, "", nil) })
	}
	return group.Wait()
}
