//go:build lab

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/test/e2e/harness"
)

const leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases"

func TestLabReplicasShareSitesAndTakeOverInMidRollout(t *testing.T) {
	t.Parallel()
	sites := []string{"east", "north", "west"}
	clouds, shell, plans := sandboxes(t, sandbox.Options{}, sites...)
	plans += smallCluster("north", "north", "replicas: 1") + smallCluster("west", "west", "replicas: 1")
	repository := shell.NewRepository()
	shell.Write("plan.cue", plans+smallCluster("east", "east", `replicas: 2, update: "rolling"`))
	commit := repository.Push("Build the fleet")

	api := kubetest.Start(t)
	shell.Env = append(shell.Env, "KUBECONFIG="+harness.NewShell(t).Write("kubeconfig", serviceAccount(t, api)))
	flags := []string{"--repo", repository.URL, "--interval", "500ms", "--drift-interval", "2s", "--coordinate", "kubernetes"}
	daemons := []*harness.Daemon{shell.Serve(flags...), shell.Serve(flags...), shell.Serve(flags...)}
	shell.Serve(append(flags, "--dry-run")...).Await("west", "converged", commit)
	awaitShares(t, daemons, sites, 1, 1, 1)
	equal(t, "the Leases, of which the dry run has none", countLeases(t, api), 6)
	i := slices.IndexFunc(daemons, func(d *harness.Daemon) bool { return leads(t, d, "east") })
	victim, survivors := daemons[i], slices.Delete(slices.Clone(daemons), i, i+1)
	victim.Await("east", "converged", commit)

	// It dies with its first new server made, and the answer on its way.
	east := clouds["east"]
	east.ResetRequests()
	east.Intercept(sandbox.Times(1, "^POST .*/servers$", sandbox.Fault{Delay: time.Minute, AfterEffect: true}))
	shell.Write("plan.cue", plans+smallCluster("east", "east", `replicas: 2, update: "rolling", flavor: "m1.xlarge"`))
	commit = repository.Push("Roll the workers")
	kubetest.Eventually(t, "the rollout makes a server", func() bool { return len(east.Servers()) == 6 })
	victim.Kill()
	killed := time.Now()

	awaitShares(t, survivors, sites, 1, 2)
	if took := time.Since(killed); took > 30*time.Second {
		t.Errorf("the takeover took %s", took)
	} else {
		t.Log("the takeover took", took)
	}
	successor := survivors[slices.IndexFunc(survivors, func(d *harness.Daemon) bool { return leads(t, d, "east") })]
	successor.Await("east", "converged", commit)
	if took := time.Since(killed); took < 25*time.Second {
		t.Errorf("the rollout ended after %s, while the dead one's lease in the cloud still stood", took)
	}

	var workers []string
	for _, server := range east.Servers() {
		if strings.Contains(server.Name, "worker") {
			workers = append(workers, server.Flavor)
		}
	}
	equal(t, "the workers", workers, []string{"m1.xlarge", "m1.xlarge"})
	equal(t, "the servers that the rollout made", len(slices.DeleteFunc(east.Writes(), func(r sandbox.Request) bool { return !createsServer(r) })), 2)
	equal(t, "the Leases, without the dead one's", countLeases(t, api), 5)
	for _, daemon := range survivors {
		if log := daemon.Log(); strings.Contains(log, "level=ERROR") || daemon != successor && strings.Contains(log, "msg=wrote cluster=east commit="+commit) {
			t.Error("a replica has logged an error, or has written on another's site")
		}
		daemon.Stop()
	}
	equal(t, "the Leases after a stop", countLeases(t, api), 0)
}

// serviceAccount returns a kubeconfig with just the rights that the manifests give a replica.
func serviceAccount(t *testing.T, api *kubetest.Server) string {
	_, rbac := readDeployed(t, "deploy/kubernetes/rbac.yaml")
	objects := strings.Split(rbac, "\n---\n")
	for i, collection := range []string{"roles", "rolebindings"} {
		api.Create(t, "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"+collection, "%s", objects[i+1])
	}
	cert, key := api.Authority.Issue(t, "system:serviceaccount:default:planctl", time.Now().Add(time.Hour))
	encode := base64.StdEncoding.EncodeToString
	return string(kubetest.Kubeconfig(api.URL, api.Authority.Cert, "client-certificate-data: "+encode(cert)+", client-key-data: "+encode(key)))
}

func createsServer(r sandbox.Request) bool {
	return r.IsWrite() && strings.HasSuffix(r.Path, "/servers")
}

func leads(t *testing.T, daemon *harness.Daemon, site string) bool {
	t.Helper()
	metrics, err := daemon.Get("/metrics")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(metrics), fmt.Sprintf("planctl_site_led{site=%q} 1", site))
}

// awaitShares waits until each site has one leader, and the daemons lead so many, in any order.
func awaitShares(t *testing.T, daemons []*harness.Daemon, sites []string, want ...int) {
	t.Helper()
	harness.Eventually(t, "the sites to be shared out", func() error {
		shares := make([]int, len(daemons))
		for _, site := range sites {
			i := slices.IndexFunc(daemons, func(d *harness.Daemon) bool { return leads(t, d, site) })
			if i < 0 {
				return errors.New(site + " has no leader")
			}
			shares[i]++
		}
		slices.Sort(shares)
		if !slices.Equal(shares, want) {
			return fmt.Errorf("the shares are %v", shares)
		}
		return nil
	})
}

func countLeases(t *testing.T, api *kubetest.Server) int {
	t.Helper()
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(api.Field(t, leases, "items")), &items); err != nil {
		t.Fatal(err)
	}
	return len(items)
}
