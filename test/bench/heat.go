package main

import (
	"context"
	"fmt"
	"net/http"
)

var stacks = collection{"orchestration/stacks", "stacks", "stack"}

// createStack uses one flat stack, as a ResourceGroup would make a nested stack for each node.
func (c *client) createStack(ctx context.Context) error {
	resource := func(kind string, properties object) object { return object{"type": kind, "properties": properties} }
	ref := func(name string) object { return object{"get_resource": name} }
	resources := object{
		"network": resource("OS::Neutron::Net", object{"name": c.name}),
		"subnet":  resource("OS::Neutron::Subnet", object{"name": c.name, "network": ref("network"), "cidr": labCIDR}),
		"group":   resource("OS::Neutron::SecurityGroup", object{"name": c.name}),
	}
	for i := range c.nodes {
		name, port := fmt.Sprint(c.name, "-", i), fmt.Sprint("port-", i)
		ownPort := resource("OS::Neutron::Port", object{
			"name": name, "network": ref("network"), "fixed_ips": []object{{"subnet": ref("subnet")}}, "security_groups": []object{ref("group")},
		})
		// Heat has no limit of its own, and all the ports at once make the lab's Neutron fail.
		if i >= c.parallelism {
			ownPort["depends_on"] = fmt.Sprint("port-", i-c.parallelism)
		}
		resources[port] = ownPort
		resources[fmt.Sprint("server-", i)] = resource("OS::Nova::Server", object{
			"name": name, "image": labImage, "flavor": labFlavor, "networks": []object{{"port": ref(port)}},
			"user_data": labUserData, "user_data_format": "RAW",
		})
	}
	stack := object{"stack_name": c.name, "template": object{"heat_template_version": "2021-04-16", "resources": resources}}
	if err := c.call(ctx, http.MethodPost, stacks.path, stack, "", nil); err != nil {
		return err
	}
	return c.awaitStack(ctx, "CREATE_COMPLETE", "CREATE_FAILED")
}

func (c *client) deleteStack(ctx context.Context) error {
	stack, err := c.stack(ctx)
	if err != nil || stack.ID == "" {
		return err
	}
	if err := c.call(ctx, http.MethodDelete, stacks.path+"/"+c.name+"/"+stack.ID, nil, "", nil); err != nil {
		return err
	}
	return c.awaitStack(ctx, "", "DELETE_FAILED")
}

// stack returns the client's stack, or the zero item.
func (c *client) stack(ctx context.Context) (item, error) {
	var found []item
	if err := c.call(ctx, http.MethodGet, stacks.path+"?name="+c.name, nil, stacks.plural, &found); err != nil || len(found) == 0 {
		return item{}, err
	}
	return found[0], nil
}

func (c *client) awaitStack(ctx context.Context, done, failed string) error {
	return poll(ctx, func() (bool, error) {
		stack, err := c.stack(ctx)
		if stack.StackStatus == failed {
			return false, fmt.Errorf("%s: %s", failed, stack.Reason)
		}
		return stack.StackStatus == done, err
	})
}
