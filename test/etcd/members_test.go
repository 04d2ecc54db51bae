//go:build lab

package etcd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/etcd"
	"github.com/planctl/planctl/reconcile/planner"
)

const three, five = "nodes: ctlplane: replicas: 3", "nodes: ctlplane: replicas: 5"

func TestLabThreeToFiveAndBack(t *testing.T) {
	w := newWorld(t)
	w.converge(five)
	w.equal("the writes", w.took(), "create node 3, create member 3, update member 3, create node 4, create member 4, update member 4")
	w.expectVoters(0, 1, 2, 3, 4)

	last, _ := w.status(4)
	for index := range 4 {
		if _, leads := w.status(index); leads {
			w.etcdctl(index, "move-leader", last)
		}
	}
	leader := w.server(4)
	w.converge(three)
	w.equal("the writes", w.took(), "delete member 4, delete node 4, delete member 3, delete node 3")
	w.expectVoters(0, 1, 2)
	log, err := os.ReadFile(w.logOf(leader))
	w.must(err)
	if !strings.Contains(string(log), last+" sends MsgTimeoutNow") && !strings.Contains(string(log), last+" sent MsgTimeoutNow") {
		t.Error("the leader was removed, and had not handed over")
	}
}

func TestLabADeadVoterIsRecovered(t *testing.T) {
	w := newWorld(t)
	w.must(w.cloud.DeleteServer(w.server(1).ID))
	w.converge("")
	w.equal("the writes", w.took(), "delete member 1, create node 1, create member 1, update member 1")
	w.expectVoters(0, 1, 2)

	// A VM that is on may be fixed, so it stays until it is retired.
	w.crashed.Store(w.server(2).ID, true)
	kubetest.Eventually(t, "the diff shows the crash", func() bool {
		return strings.Contains(told(w.diff(five)), "voter db-ctlplane-2 is unready")
	})
	w.converge(`nodes: ctlplane: retire: ["db-ctlplane-2"]`)
	w.equal("the writes", w.took(), "delete member 2, delete node 2, create node 3, create member 3, update member 3")
	w.expectVoters(0, 1, 3)
}

func TestLabALearnerGivesWayToADeadVoter(t *testing.T) {
	w := newWorld(t)
	w.astray.Store("db-ctlplane-3", true) // so that it stays a learner
	kubetest.Eventually(t, "the new node is a learner", func() bool {
		w.sync(five, 5*time.Second)
		return strings.Contains(w.took(), "create member 3")
	})
	w.must(w.cloud.DeleteServer(w.server(1).ID))
	kubetest.Eventually(t, "the diff shows the loss", func() bool { return strings.Contains(told(w.diff(five)), "cancelled") })
	w.astray.Clear()
	w.converge(five)
	w.expectText(w.took(), "delete member 3, delete node 3, delete member 1, create node 1")
	w.expectVoters(0, 1, 2, 3, 4)
}

func TestLabWithoutQuorumNothingIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.write("other.crt", kubetest.NewAuthority(t).Cert)
	report := w.diff(`etcd: tls: ca: "other.crt"`)
	w.expectText(strings.Join(report.Errors, "\n"), "unknown authority", "check etcd.tls")
	if strings.Contains(told(report), "quorum is lost") {
		t.Errorf("a wrong CA is taken for an outage:\n%s", told(report))
	}

	crashed := w.server(2).ID
	w.crashed.Store(crashed, true)
	w.must(w.cloud.DeleteServer(w.server(1).ID))
	kubetest.Eventually(t, "the diff shows the loss", func() bool {
		return strings.Contains(told(w.diff("")), "quorum is lost, with 2 of 3 voters down")
	})
	w.expectText(told(w.sync(`nodes: ctlplane: retire: ["db-ctlplane-2"]`, 10*time.Second)), "restore etcd from a backup")
	w.equal("the writes", w.took(), "")

	w.crashed.Delete(crashed)
	w.etcdctl(0, "get", "canary")
	w.converge("")
	w.expectVoters(0, 1, 2)
}

func TestLabANodeThatStartsAnotherEtcdIsNotBelieved(t *testing.T) {
	w := newWorld(t)
	w.astray.Store("db-ctlplane-3", true)
	kubetest.Eventually(t, "the new node is found out", func() bool {
		w.sync(five, 5*time.Second)
		return strings.Contains(told(w.diff(five)), "another etcd")
	})
	w.converge(three)
	w.equal("the writes", w.took(), "create node 3, create member 3, delete member 3, delete node 3")
	w.expectVoters(0, 1, 2)
}

// The planner asks for none of this, unless what it has seen is out of date.
func TestLabAChangeLooksAtEtcdAgain(t *testing.T) {
	w := newWorld(t)
	_, revision := w.start("")
	var site planner.SiteView
	for _, node := range w.diff("").Nodes {
		site.Objects = append(site.Objects, providers.Object{
			Key: providers.Key{Kind: providers.KindNode, Name: node.Name}, Mark: providers.Mark{Set: node.Set}, Phase: providers.Ready, Addresses: node.Addresses,
		})
	}
	view := planner.View{Cluster: revision.Fleet.Clusters[0], Sites: []planner.SiteView{site}}
	inspector := guest.Checks{etcd.Check{}}
	change := func(view planner.View, verb planner.Verb, node string) error {
		return inspector.Act(t.Context(), view, planner.Action{Verb: verb, Key: providers.Key{Kind: planner.KindMember, Name: node}})
	}
	w.must(change(view, planner.Create, "db-ctlplane-0"))
	w.must(change(view, planner.Update, "db-ctlplane-0"))
	w.must(change(view, planner.Delete, "db-ctlplane-7"))
	w.expectVoters(0, 1, 2)

	// A cluster on another site has the same addresses, and planctl reaches this one's.
	twin := view
	twin.Sites = []planner.SiteView{{Objects: slices.Clone(site.Objects)}}
	for i := range site.Objects {
		twin.Sites[0].Objects[i].Name = fmt.Sprint("twin-ctlplane-", i)
	}
	w.expectText(fmt.Sprint(change(twin, planner.Delete, "twin-ctlplane-2")), "may lead to another cluster")
	w.expectVoters(0, 1, 2)

	w.crashed.Store(w.server(2).ID, true)
	kubetest.Eventually(t, "the crash shows", func() bool {
		found := inspector.Inspect(t.Context(), view).Etcd
		return found.Err == nil && found.Members[0].Healthy && found.Members[1].Healthy && !found.Members[2].Healthy
	})
	if err := change(view, planner.Delete, "db-ctlplane-1"); err == nil || !strings.Contains(err.Error(), "db-ctlplane-2 is unhealthy") {
		t.Errorf("removing one of the two voters that are left: %v", err)
	}
}

func TestLabEndpointsBeatTheAddresses(t *testing.T) {
	w := newWorld(t)
	via := func(index int) string {
		address := w.diff("").Nodes[index].Addresses[0]
		return fmt.Sprintf(`etcd: endpoints: "db-ctlplane-0": "%s:23379"`, address)
	}
	w.converge(via(0))
	if text := told(w.diff(via(1))); !strings.Contains(text, "the etcd at the address of db-ctlplane-0 is named db-ctlplane-1") {
		t.Errorf("an endpoint that leads to another member gave:\n%s", text)
	}
	w.equal("the writes", w.took(), "")
}
