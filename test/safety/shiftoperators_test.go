package safety

import (
	"crypto/x509"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/reconcile/guest"
)

// This file stands in for OpenShift's cluster version operator and its machine config operator.

const (
	firstRelease = "4.22.3"
	nextRelease  = "4.22.5"
	lastRelease  = "4.22.8"
	// restTime is how long the installer wants the operators to have settled.
	restTime = 30 * time.Second
)

// offers holds the one release that a cluster offers, by the one that it runs.
var offers = map[string]string{firstRelease: nextRelease, nextRelease: lastRelease}

var poolNames = []string{"master", "worker"}

// A shiftCluster is what one bootstrap node has started.
type shiftCluster struct {
	run *run
	api *kubeAPI
	// configs is the CA in the pointers that it now gives out.
	configs              authority
	serves, bootstrapped bool
	// due is when the step under way may end, and settled when the operators first stopped progressing.
	due, settled time.Time
	// history has the newest release first. reached is true once that is complete.
	history []string
	reached bool
	// request is spec.desiredUpdate, and refused true if that has been looked at and not accepted. mark is planctl's annotation.
	request, mark string
	refused       bool
	// config numbers the machine config that all nodes are to have, and configuredFor is the release that it has.
	config        int
	configuredFor string
	// pools holds the last config that all nodes of each have had.
	pools map[string]int
}

func newShiftCluster(r *run) *shiftCluster {
	api := newKubeAPI("")
	api.ca, api.roots = r.api.Certificate, x509.NewCertPool()
	api.roots.AddCert(api.ca)
	return &shiftCluster{run: r, api: api, configs: r.configs, history: []string{r.asked.Version}, configuredFor: r.asked.Version, pools: map[string]int{}}
}

// complete reports whether openshift-install wait-for install-complete would have returned. It takes a nil cluster.
func (c *shiftCluster) complete() bool {
	return c != nil && !c.settled.IsZero() && time.Since(c.settled) >= restTime
}

// running returns "" until the first release is reached.
func (c *shiftCluster) running() string {
	switch {
	case c.reached:
		return c.history[0]
	case len(c.history) > 1:
		return c.history[1]
	}
	return ""
}

// unanswered reports whether the cluster has been asked for a release that it has not begun.
func (c *shiftCluster) unanswered() bool { return c.request != "" && c.request != c.history[0] }

// busy reports whether the cluster reboots its nodes, or is about to. It takes a nil cluster.
func (c *shiftCluster) busy() bool {
	return c != nil && (c.unanswered() && !c.refused || len(c.history) > 1 && !c.reached || !c.configured())
}

func (c *shiftCluster) configured() bool {
	return !slices.ContainsFunc(poolNames, func(pool string) bool { return c.pools[pool] != c.config })
}

// runOperators takes the next step of the install or of an upgrade.
func (w *world) runOperators(guests []vm) {
	s, c, now := w.shift, w.shift.cluster, snapshot{guests: guests}
	w.runPools()
	if !c.serves || time.Now().Before(c.due) {
		return
	}
	founded := true
	for _, m := range w.etcd["edge"] {
		founded = founded && now.isReady(m.server)
	}
	switch {
	case !c.bootstrapped:
		c.bootstrapped = founded && s.stall != inBootstrap && time.Since(c.run.made) < assetsLife
	case c.running() == "":
		// The ingress needs a worker, unless the install-config has none.
		c.reached = s.stall != inOperators && (c.run.asked.Workers == 0 || now.readyWorkers("edge") > 0)
	case c.settled.IsZero():
		c.settled = time.Now()
	case !c.reached && c.configuredFor != c.history[0]:
		c.config, c.configuredFor = c.config+1, c.history[0]
	case !c.reached:
		c.reached = c.configured()
	case c.unanswered() && s.refusing:
		c.refused = true
	case c.unanswered():
		c.history, c.reached, c.refused = slices.Insert(c.history, 0, c.request), false, false
	default:
		return
	}
	c.due = time.Now().Add(phaseTime)
}

// poolOf returns the Nodes of a pool, sorted.
func (s *shift) poolOf(pool string) []*corev1.Node {
	nodes := slices.DeleteFunc(s.cluster.api.nodes(), func(node *corev1.Node) bool {
		set := s.nodes[serverOf(node)].set
		return (set == "ctlplane" || set == "arbiter") != (pool == "master")
	})
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func unavailable(node *corev1.Node) bool { return !guest.IsNodeReady(node) || node.Spec.Unschedulable }

// runPools reboots one node at a time. A pool stands still while any Node of it is down or cordoned, whoever has caused that.
func (w *world) runPools() {
	s, c := w.shift, w.shift.cluster
	for _, n := range s.nodes {
		if !n.reboots.IsZero() {
			if time.Now().After(n.reboots) {
				n.config, n.reboots = c.config, time.Time{}
			}
			return
		}
	}
	for _, pool := range poolNames {
		if c.pools[pool] == c.config || !c.serves {
			continue
		}
		nodes := s.poolOf(pool)
		switch next := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return s.nodes[serverOf(node)].config != c.config }); {
		case slices.ContainsFunc(nodes, unavailable):
		case next < 0:
			c.pools[pool] = c.config
		default:
			n := s.nodes[serverOf(nodes[next])]
			n.reboots = time.Now().Add(phaseTime)
			if pool == "worker" {
				n.reboots = n.reboots.Add(s.workerRebootTime)
			}
			return
		}
	}
}

// inShift changes the cluster or its circumstances, beside any process.
func (w *world) inShift(edit func(*shift)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(w.shift)
}

// upgradeByHand is oc adm upgrade --to.
func (w *world) upgradeByHand(release string) {
	w.inShift(func(s *shift) { s.cluster.request, s.cluster.refused = release, false })
}

// renewPointers is what the cluster does before the CA in its pointers ends.
func (w *world) renewPointers() {
	w.inShift(func(s *shift) { s.cluster.configs = newAuthority("machine-config-server", time.Now()) })
}
