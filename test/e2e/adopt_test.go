package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// handBuilt makes a cluster as an installer's playbooks would.
func handBuilt(t *testing.T, project *harness.Project) {
	type fields = harness.Fields
	neutron, public := project.Neutron, project.Neutron.ID("networks", "public")
	network := neutron.Create("network", fields{"name": "x-abc12-openshift"})
	subnet := neutron.Create("subnet", fields{"network_id": network, "cidr": "10.8.0.0/24", "ip_version": 4})
	router := neutron.Create("router", fields{"name": "x-abc12", "external_gateway_info": fields{"network_id": public}})
	neutron.Call(http.MethodPut, "routers/"+router+"/add_router_interface", fields{"subnet_id": subnet}, nil)
	float := func(port string) {
		neutron.Create("floatingip", fields{"floating_network_id": public, "port_id": port, "description": "by hand & kept"})
	}
	float(neutron.Create("port", fields{"name": "x-abc12-api-port", "network_id": network, "fixed_ips": []fields{{"ip_address": "10.8.0.250"}}}))
	groups := map[string]string{}
	for _, role := range []string{"master", "worker"} {
		var reply map[string]harness.Object
		neutron.Call(http.MethodPost, "security-groups", fields{"security_group": fields{"name": "x-abc12-" + role}}, &reply)
		groups[role] = reply["security_group"].ID
	}

	image, flavor := project.Glance.ID("images", "rhcos"), project.Nova.ID("flavors", "m1.medium")
	disks := map[string][]fields{}
	addDisk := func(server string, volume fields, bootIndex int) {
		volume["size"] = 10
		disks[server] = append(disks[server], fields{
			"uuid": project.Cinder.Create("volume", volume), "source_type": "volume", "destination_type": "volume", "boot_index": bootIndex,
		})
	}
	for _, name := range []string{"x-abc12-worker-0-k7f2p", "x-abc12-worker-0-zq9wd"} {
		addDisk(name, fields{"name": name + "-boot", "imageRef": image, "volume_type": "fast"}, 0)
	}
	addDisk("x-abc12-worker-0-zq9wd", fields{"name": "claim", "metadata": fields{"cinder.csi.openstack.org/cluster": "x-abc12"}}, -1)
	await := func(list func() []harness.Object, status string) {
		harness.Eventually(t, "all to be "+status, func() error {
			if late := slices.DeleteFunc(list(), func(o harness.Object) bool { return o.Status == status }); len(late) > 0 {
				return fmt.Errorf("%s is %s", late[0].Name, late[0].Status)
			}
			return nil
		})
	}
	await(project.Volumes, "available")

	for _, name := range []string{"x-abc12-master-0", "x-abc12-master-1", "x-abc12-master-2", "x-abc12-worker-0-k7f2p", "x-abc12-worker-0-zq9wd"} {
		port := neutron.Create("port", fields{
			"name": name, "description": "made by hand", "network_id": network, "security_groups": []string{groups[strings.Split(name, "-")[2]]},
			"allowed_address_pairs": []fields{{"ip_address": "10.8.0.250"}},
		})
		server := fields{
			"name": name, "flavorRef": flavor, "imageRef": image, "networks": []fields{{"port": port}}, "metadata": fields{"openshiftClusterID": "x-abc12"},
		}
		if disks[name] != nil {
			server["imageRef"], server["block_device_mapping_v2"] = "", disks[name]
			float(port)
		}
		project.Nova.Create("server", server)
	}
	await(project.Servers, "ACTIVE")
}

// unrevised is the inventory without what the cloud changes by itself, or with any write.
func unrevised(project *harness.Project) map[string][]harness.Object {
	inventory := project.Inventory()
	for kind, objects := range inventory {
		for i := range objects {
			objects[i].Revision = 0
			if kind != "servers" {
				objects[i].Status = ""
			}
			slices.SortFunc(objects[i].Volumes, func(a, b struct{ ID string }) int { return strings.Compare(a.ID, b.ID) })
		}
	}
	return inventory
}

func namesOf(objects []harness.Object) (names []string) {
	for _, o := range objects {
		if o.Name != "" {
			names = append(names, o.Name)
		}
	}
	return names
}

func TestAdoption(t *testing.T) {
	t.Parallel()
	testAdoption(t, harness.SandboxProject(t))
}

func testAdoption(t *testing.T, project *harness.Project) {
	handBuilt(t, project)
	before, ids, shell := unrevised(project), serverIDs(project), project.Shell()

	plan := shell.Planctl(0, "adopt", "--cloud", "lab", "--cluster", "x").Stdout
	want, err := os.ReadFile("testdata/adopted.cue.golden")
	if err != nil {
		t.Error(err)
	}
	equal(t, "the printed plan", plan, string(want))
	shell.Write("plan.cue", plan)
	mentions(t, shell.Planctl(2, "adopt").Stdout, "node x-ctlplane-0  is the VM x-abc12-master-0", "stays yours: disk claim")
	equal(t, "the writes before a yes", len(project.Tap.Writes()), 0)

	shell.Planctl(0, "adopt", "--yes")
	for _, write := range project.Tap.Writes() {
		if !strings.Contains(write.Path+write.Body, "planctl") && !strings.Contains(write.Path, "/images/") {
			t.Errorf("adoption wrote more than a mark: %+v", write)
		}
	}
	plan = edit(t, plan, "paused: true", "")
	shell.Write("plan.cue", plan)
	settled(t, project, shell)
	equal(t, "the servers", serverIDs(project), ids)
	mentions(t, shell.Planctl(0, "status").Stdout, "x-ctlplane-0 (x-abc12-master-0)", "3/3 voters ready")

	// The plan would build a duplicate, so the record stays until the plan is paused.
	shell.Planctl(0, "adopt", "--release", "--yes")
	mentions(t, shell.Planctl(1, "sync", "--yes").Stdout, "held (halted): it was released")
	shell.Write("paused.cue", "package plans\n\ncluster: x: paused: true\n")
	shell.Planctl(0, "adopt", "--release", "--yes")
	equal(t, "the project after the release", unrevised(project), before)
	shell.Write("paused.cue", "package plans\n")
	shell.Planctl(0, "adopt", "--yes")

	shell.Write("plan.cue", edit(t, plan, "replicas: 2", "replicas: 3"))
	shell.Planctl(0, "sync", "--yes")
	ids["x-worker-2"] = serverIDs(project)["x-worker-2"]
	equal(t, "the servers after scaling up", serverIDs(project), ids)

	shell.Write("plan.cue", edit(t, plan, "replicas: 2", "replicas: 1"))
	mentions(t, shell.Planctl(1, "diff").Stdout, "it is the VM x-abc12-worker-0-zq9wd; with ")
	shell.Planctl(0, "sync", "--yes")
	delete(ids, "x-worker-2")
	delete(ids, "x-abc12-worker-0-zq9wd")
	equal(t, "the servers after scaling down", serverIDs(project), ids)
	equal(t, "the volumes", namesOf(project.Volumes()), []string{"claim", "x-abc12-worker-0-k7f2p-boot"})

	shell.Write("plan.cue", edit(t, plan, "replicas: 2", "replicas: 1")+"\ncluster: x: state: \"absent\"\n")
	shell.Planctl(0, "sync", "--yes")
	after := unrevised(project)
	equal(t, "the volumes after teardown", namesOf(after["volumes"]), []string{"claim"})
	equal(t, "the ports after teardown", namesOf(after["ports"]), []string{"x-abc12-api-port"})
	equal(t, "the servers and floating IPs after teardown", []int{len(after["servers"]), len(after["floating IPs"])}, []int{0, 1})
	for _, kind := range []string{"networks", "subnets", "routers", "security groups", "security group rules", "server groups", "hidden images"} {
		equal(t, "the "+kind+" after teardown", after[kind], before[kind])
	}
}

func TestAdoptionRefusesTheServersOfMachines(t *testing.T) {
	t.Parallel()
	project := harness.SandboxProject(t)
	for name, sign := range map[string]harness.Fields{
		"ipi-master-0": {"metadata": harness.Fields{"Name": "ipi-master", "openshiftClusterID": "ipi"}},
		"ipi-worker-0": {"tags": []string{"cluster-api-provider-openstack"}},
	} {
		sign["name"], sign["networks"] = name, "none"
		sign["flavorRef"], sign["imageRef"] = project.Nova.ID("flavors", "m1.medium"), project.Glance.ID("images", "rhcos")
		project.Nova.Create("server", sign)
	}
	shell, refusals := project.Shell(), []string{"ipi-master-0 is managed by", "ipi-worker-0 is managed by"}
	mentions(t, shell.Planctl(2, "adopt", "--cloud", "lab").Stderr, refusals...)
	shell.Write("plan.cue", wholeFleet+`cluster: ipi: {network: existing: "any", nodes: {ctlplane: adopt: "ipi-ctlplane-0": "ipi-master-0", worker: {}}}`)
	mentions(t, shell.Planctl(2, "adopt", "--yes").Stderr, refusals...)
	equal(t, "the writes", len(project.Tap.Writes()), 0)
}

func TestReleaseOfAllThatPlanctlBuilds(t *testing.T) {
	t.Parallel()
	testRelease(t, harness.SandboxProject(t))
}

func testRelease(t *testing.T, project *harness.Project) {
	zone := project.Name + ".example.com"
	var made harness.Object
	project.Designate.Call(http.MethodPost, "zones", harness.Fields{"name": zone + ".", "email": "ops@example.com"}, &made)
	shell := project.Shell()
	shell.Write("fleet.cue", wholeFleet)
	shell.Write("edge.cue", fmt.Sprintf(edgePlan, zone, 0)+`
cluster: proxied: {loadBalancer: kind: "vm", nodes: lb: replicas: 1}
`)
	shell.Planctl(0, "sync", "--yes")
	ids := serverIDs(project)

	shell.Write("edge.cue", "package plans\n")
	for _, cluster := range []string{"edge", "proxied"} {
		shell.Planctl(0, "adopt", "--release", "--cluster", cluster, "--yes")
	}
	equal(t, "the servers", serverIDs(project), ids)
	equal(t, "the orphans", len(shell.Document(0, "diff").Clusters), 0)
	inventory := project.Inventory()
	inventory["records"] = records(project, made.ID)
	delete(inventory, "security group rules") // Neutron cannot change a rule.
	if text := fmt.Sprint(inventory); strings.Contains(text, "planctl/") || !strings.Contains(text, "planctl:members:control") {
		t.Errorf("the project should have no mark, and the lb node its backends:\n%s", text)
	}
}
