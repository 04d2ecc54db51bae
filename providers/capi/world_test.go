package capi

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const basePlan = `package plans

fleet: name: "acme"
site: mgmt: capi: {externalNetwork: "public"}
cluster: edge: {
	site: "mgmt"
	machine: {image: "ubuntu", flavor: "m1.large"}
	nodes: ctlplane: {replicas: 3}
	nodes: worker: {replicas: 12}
}
`

// noon is on a Monday.
var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// images is a catalog that has these images, by name, and every flavor and network.
type images map[string]string

func (images) VolumeTypes() []string                          { return []string{"standard", "Fast SSD"} }
func (images) Network(name string) (id, fault string)         { return "id-" + name, "" }
func (images) ExternalNetwork(name string) (id, fault string) { return "id-" + name, "" }

func (images) FlavorSize(name, _ string, fromVolume bool) providers.Size {
	cores := 2
	if name == "m1.xlarge" {
		cores = 8
	}
	if fromVolume {
		return providers.KnownSize(cores, 2048*cores, 0)
	}
	return providers.KnownSize(cores, 2048*cores, 40)
}

func (all images) Machine(plan schema.Machine) (openstack.Choice, string) {
	if all[plan.Image] == "" {
		return openstack.Choice{Flavor: plan.Flavor}, "there is no image " + plan.Image
	}
	return openstack.Choice{ImageID: all[plan.Image], Flavor: plan.Flavor, KubeVersion: "v1.31.2"}, ""
}

// A world is a listing that a test writes, and the real planner's view of it.
type world struct {
	t *testing.T
	listing
	images images
	state  providers.State
	// roles are the login's.
	roles []openstack.Role
	// observed, if set, completes the observation that a plan is made from.
	observed func(*inventory, []*schema.Cluster)
}

// loadFleet reads basePlan after replacing some pairs of texts.
func loadFleet(t *testing.T, edits ...string) *schema.Fleet {
	t.Helper()
	text := strings.NewReplacer(edits...).Replace(basePlan)
	fleet := new(load.Loader).Load(t.Context(), load.Source{FS: fstest.MapFS{"plan.cue": {Data: []byte(text)}}, Dir: "."})
	if len(fleet.Errors()) > 0 {
		t.Fatal(fleet.Errors())
	}
	return fleet
}

func roles(names ...string) (all []openstack.Role) {
	for _, name := range names {
		all = append(all, openstack.Role{ID: "id-" + name, Name: name})
	}
	return all
}

func emptyWorld(t *testing.T) *world {
	return &world{t: t, images: images{"ubuntu": "id-1", "next": "id-2"}, roles: roles("admin", "Member", "reader")}
}

// newWorld has basePlan as it is once it has been synced.
func newWorld(t *testing.T) *world {
	w, fleet := emptyWorld(t), loadFleet(t)
	inv := w.inventory(fleet)
	in := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Namespace: "magnum-edge", UID: types.UID("uid-" + name), CreationTimestamp: metav1.NewTime(noon.Add(-time.Hour)), Annotations: map[string]string{
			annotationRelease: "edge", annotationOwner: "acme/edge", annotationCredential: "c1", annotationUser: "me", annotationInterface: "public",
		}}
	}
	w.state = providers.State{Formed: true, Kinds: []providers.Kind{kindCredential, kindRelease, kindSecret}}
	w.namespaces = []metav1.ObjectMeta{{Name: "magnum-edge", Labels: map[string]string{labelFleet: "acme", labelCluster: "edge", labelProject: inv.projectMark()}}}
	w.credentials = []openstack.Credential{{ID: "c1", Description: inv.credentialMark() + "edge"}}
	w.secrets, w.objects = []metav1.ObjectMeta{in("edge-cloud-credentials")}, []clusterObject{{Metadata: in("edge")}}
	w.addRevision(statusDeployed)
	w.controlPlanes, w.deployments = []group{{Metadata: in("edge-control-plane")}}, []group{{Metadata: in("edge-worker")}}
	w.controlPlanes[0].Spec.Replicas, w.deployments[0].Spec.Replicas = 3, 12
	for i := range 15 {
		m := machine{Metadata: in("m" + strconv.Itoa(i))}
		m.Spec.ClusterName, m.Status.Phase, m.Metadata.Labels = "edge", "Running", map[string]string{labelDeployment: "edge-worker"}
		m.Spec.Version, m.Status.NodeRef.Name = "v1.31.2", m.Metadata.Name
		if i < 3 {
			m.Metadata.Labels = map[string]string{labelControlPlane: ""}
		}
		w.machines = append(w.machines, m)
	}
	return w
}

// addRevision stores a plan's inputs as Helm would, through its values.
func (w *world) addRevision(status string, edits ...string) *revision {
	fleet := loadFleet(w.t, edits...)
	var values struct{ Planctl *inputs }
	if err := json.Unmarshal(w.inventory(fleet).desiredOf(fleet.Clusters[0]).values("acme/edge"), &values); err != nil {
		w.t.Fatal(err)
	}
	n := strconv.Itoa(len(w.revisions) + 1)
	w.revisions = append(w.revisions, revision{inputs: values.Planctl, ObjectMeta: metav1.ObjectMeta{
		Namespace: "magnum-edge", CreationTimestamp: metav1.NewTime(noon.Add(-time.Hour)),
		Labels: map[string]string{"name": "edge", "status": status, "version": n, labelRevision: n, labelFleet: "acme"},
	}})
	return &w.revisions[len(w.revisions)-1]
}

func (w *world) inventory(fleet *schema.Fleet) *inventory {
	inv := &inventory{plan: fleet.Sites["mgmt"].CAPI, fleet: "acme", account: openstack.Account{Project: "p", User: "me", Roles: w.roles}, catalog: w.images}
	inv.chart, inv.noChart = describeChart(inv.plan.Chart)
	w.now = noon
	inv.index(w.listing)
	return inv
}

func (w *world) plan(fleet *schema.Fleet, approve string) planner.Plan {
	inv := w.inventory(fleet)
	if w.observed != nil {
		w.observed(inv, fleet.Clusters)
	}
	c := inv.cluster("edge")
	site := planner.SiteView{Name: "mgmt", Expander: inv, Objects: inv.objectsOf(c)}
	if c.namespace != nil {
		site.Record = &providers.StoredRecord{Record: providers.Record{State: w.state}}
	}
	view := planner.View{Fleet: fleet, Name: "edge", Cluster: fleet.Cluster("edge"), Now: noon, Sites: []planner.SiteView{site}}
	return planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.FleetView{Fleet: fleet, Approve: approve})[0]
}

// describe gives a line to each action but the record's, and to each error and note.
func describe(plan planner.Plan) string {
	var lines []string
	for _, a := range plan.Actions {
		line := fmt.Sprintf("%s %s: %s", a.Verb, a.Kind, a.Reason)
		if a.Hold != nil {
			line += fmt.Sprintf(" [%s]", a.Hold.Code)
		}
		if a.Kind != planner.KindRecord {
			lines = append(lines, line)
		}
	}
	return strings.Join(append(append(lines, plan.Errors...), plan.Notes...), "\n")
}
