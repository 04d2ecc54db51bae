//go:build lab

package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A scenario is the example cluster, and all that surrounds it.
type scenario struct {
	t          *testing.T
	project    *harness.Project
	shell      *harness.Shell
	repository *harness.Repository
	daemon     *harness.Daemon
	prometheus harness.Prometheus
	commit     string
}

func TestLabPushAPlanGetVMs(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	addBystanders(t, project)
	before := project.Inventory()

	s := &scenario{t: t, project: project, shell: project.Shell()}
	s.repository = s.shell.NewRepository()
	s.push("Start the fleet", "package plans\n\nfleet: name: \"acme\"\n")
	s.daemon = s.shell.Serve("--repo", s.repository.URL, "--interval", "1s", "--drift-interval", "15s")
	s.prometheus = harness.StartPrometheus(t, s.daemon.Address)
	plan := example(t, "edge")

	s.push("Create the cluster", plan)
	s.watchBootstrap()
	s.expectWorkers("edge-worker-0", "edge-worker-1", "edge-worker-2")
	first := serverIDs(project)

	s.push("Scale up", edit(t, plan, "worker: replicas: 3", "worker: replicas: 4"))
	s.expectWorkers("edge-worker-0", "edge-worker-1", "edge-worker-2", "edge-worker-3")

	s.push("Scale down", edit(t, plan, "worker: replicas: 3", "worker: replicas: 2"))
	s.expectWorkers("edge-worker-0", "edge-worker-1")
	delete(first, "edge-worker-2")
	equal(t, "the servers that scaling must not touch", serverIDs(project), first)

	first["edge-worker-0"] = s.loseServer("edge-worker-0")
	s.expectWorkers("edge-worker-0", "edge-worker-1")
	equal(t, "the servers after the repair", serverIDs(project), first)

	s.push("Tear down", plan+`cluster: edge: state: "absent"`+"\n")
	s.daemon.Await("edge", "absent", s.commit)
	after := project.Inventory()
	equal(t, "the tombstone", namesOf(after["hidden images"]), []string{"planctl-record.acme.edge"})
	after["hidden images"] = before["hidden images"]
	equal(t, "the rest of the project after the teardown", after, before)
	settled(t, project, s.shell)
	s.prometheus.Await(`planctl_nodes_ready > 0 or up`, "__name__", map[string]float64{"up": 1})
	s.daemon.CheckMetrics()

	equal(t, "the servers that were ever created", s.creates(), 11)
	s.daemon.Stop()
	if log := s.daemon.Log(); strings.Contains(log, "level=ERROR") || strings.Contains(log, project.Password) {
		t.Error("the daemon's log has an error, or the password")
	}
}

// example returns the plan of one of the examples.
func example(t *testing.T, name string) string {
	t.Helper()
	plan, err := os.ReadFile("../../plans/examples/" + name + "/plan.cue")
	if err != nil {
		t.Fatal(err)
	}
	// The machine's own libvirt is not the test's to use.
	return strings.ReplaceAll(string(plan), `"qemu:///system"`, `"`+harness.LibvirtURI+`"`)
}

// addBystanders gives the project things that are not planctl's, named as if they were.
func addBystanders(t *testing.T, project *harness.Project) {
	network := project.Neutron.Create("network", harness.Fields{"name": "edge-old"})
	project.Neutron.Create("subnet", harness.Fields{"name": "edge-old", "network_id": network, "ip_version": 4, "cidr": "10.0.0.0/24"})
	project.Neutron.Create("port", harness.Fields{"name": "edge-worker-9", "network_id": network})
	project.Nova.Create("server", harness.Fields{
		"name": "edge-worker-9", "networks": "none",
		"flavorRef": project.Nova.ID("flavors", "m1.tiny"), "imageRef": project.AddImage("edge-old"),
	})
	harness.Eventually(t, "the bystander", func() error {
		if project.Servers()[0].Status != "ACTIVE" {
			return errors.New("it is not ACTIVE")
		}
		return nil
	})
}

func (s *scenario) push(message, plan string) {
	s.t.Log(message)
	s.shell.Write("plan.cue", plan)
	s.commit = s.repository.Push(message)
}

// watchBootstrap follows the first build in Nova. Bootstrap is there for as long as the
// voters take to build, which is many polls.
func (s *scenario) watchBootstrap() {
	var bootstrap string
	harness.Eventually(s.t, "the first build", func() error {
		activeVoters, workers := 0, 0
		for _, server := range s.project.Servers() {
			switch server.Name {
			case "edge-bootstrap":
				if !strings.Contains(bootstrap, "GiB") {
					bootstrap = hardware(server, s.project.Volumes())
				}
			case "edge-ctlplane-0", "edge-ctlplane-1", "edge-arbiter-0":
				if server.Status == "ACTIVE" {
					activeVoters++
				}
			case "edge-worker-9":
			default:
				workers++
			}
		}
		if workers > 0 && activeVoters < 3 {
			s.t.Fatalf("%d workers exist while only %d voters run", workers, activeVoters)
		}
		return s.daemon.Reached("edge", "converged", s.commit)
	})
	equal(s.t, "bootstrap", bootstrap, "m1.large 120GiB fast")
}

// expectWorkers waits for the last push, and checks it in Nova, in Prometheus and from a terminal.
func (s *scenario) expectWorkers(workers ...string) {
	s.t.Helper()
	s.daemon.Await("edge", "converged", s.commit)
	want := []string{
		"edge-arbiter-0 ACTIVE m1.medium",
		"edge-ctlplane-0 ACTIVE m1.large 120GiB fast",
		"edge-ctlplane-1 ACTIVE m1.large 120GiB fast",
		"edge-gpu-0 ACTIVE m1.xlarge",
		"edge-gpu-1 ACTIVE m1.xlarge",
	}
	for _, name := range workers {
		want = append(want, name+" ACTIVE m1.large")
	}
	equal(s.t, "the servers", machines(s.project), append(want, "edge-worker-9 ACTIVE m1.tiny"))
	equal(s.t, "the volumes", len(s.project.Volumes()), 2)
	equal(s.t, "the ports, with the router's and the bystander's", len(s.project.Inventory()["ports"]), len(want)+2)

	bySet := map[string]float64{"bootstrap": 0, "ctlplane": 2, "arbiter": 1, "gpu": 2, "worker": float64(len(workers))}
	s.prometheus.Await(`planctl_nodes_ready{cluster="edge"}`, "set", bySet)
	s.prometheus.Await(`planctl_nodes_desired{cluster="edge"}`, "set", bySet)
	s.prometheus.Await(`sum by (role) (planctl_nodes_ready{role="worker"})`, "role", map[string]float64{"worker": 2 + bySet["worker"]})
	s.daemon.CheckMetrics()
	settled(s.t, s.project, s.shell)
}

// loseServer deletes a server behind the daemon's back, and returns the ID of its successor.
func (s *scenario) loseServer(name string) (successor string) {
	s.t.Log("Delete " + name + " by hand")
	lost := serverIDs(s.project)[name]
	s.project.Nova.Delete("servers/" + lost)
	harness.Eventually(s.t, name+" to come back", func() error {
		servers := s.project.Servers()
		i := slices.IndexFunc(servers, func(o harness.Object) bool { return o.Name == name && o.ID != lost && o.Status == "ACTIVE" })
		if i < 0 {
			return errors.New("it has no ACTIVE successor")
		}
		successor = servers[i].ID
		return nil
	})
	return successor
}

// creates counts the requests for a server. One too many is a node made twice, or
// bootstrap come back, even if the daemon has since tidied up.
func (s *scenario) creates() (count int) {
	for _, write := range s.project.Tap.Writes() {
		if strings.HasSuffix(write.Path, "/servers") {
			count++
		}
	}
	return count
}
