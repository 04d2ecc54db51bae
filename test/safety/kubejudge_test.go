package safety

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
)

// ownKey is the age key that every process is given, unless a test says otherwise.
var ownKey, otherKey = sync.OnceValue(newAgeKey), sync.OnceValue(newAgeKey)

func newAgeKey() *secrets.Key {
	folder, err := os.MkdirTemp("", "planctl-key")
	must(err)
	defer os.RemoveAll(folder)
	_, err = secrets.Generate(filepath.Join(folder, "key"))
	must(err)
	key, err := secrets.ReadKey(filepath.Join(folder, "key"))
	must(err)
	return key
}

// sealedKeys is what the judge reads in an object of keys.
type sealedKeys struct {
	Seed string
	PKI  struct{ CA struct{ Private string } }
}

// keysObjects returns the IDs of those in the cloud.
func (w *world) keysObjects() (ids []string) {
	for _, item := range w.cloud.Inventory() {
		if strings.HasPrefix(item.Name, "planctl-keys.") && item.Status != "deleted" {
			ids = append(ids, item.ID)
		}
	}
	return ids
}

// noteImage learns what a write has stored in a record or in keys. It is called with the world locked.
func (w *world) noteImage(body []byte) {
	var image struct {
		ID     string
		Record string `json:"planctl_record"`
		Keys   string `json:"planctl_keys"`
	}
	if w.kube == nil || json.Unmarshal(body, &image) != nil {
		return
	}
	if record, err := providers.DecodeRecord([]byte(image.Record)); err == nil {
		w.noteRecord(record.Kubeadm)
	}
	if image.Keys == "" {
		return
	}
	var envelope struct{ Keys sealedKeys }
	if plain, err := ownKey().Decrypt([]byte(image.Keys)); err == nil {
		must(json.Unmarshal(plain, &envelope))
	}
	for _, id := range w.keysObjects() {
		if _, known := w.kube.keys[id]; !known {
			w.kube.keys[id] = envelope.Keys
			w.judgeNewKeys(envelope.Keys)
		}
	}
}

func (w *world) noteRecord(record providers.Kubeadm) {
	k := w.kube
	if record.Initialized && k.api != nil {
		k.api.collected = true
	}
	k.restoring = record.Restore != nil
	if record.Restored != "" || w.tip.edge().Restore == "" {
		k.restored = record.Restored
	}
}

func (w *world) judgeNewKeys(made sealedKeys) {
	known := 0
	for _, other := range w.kube.keys {
		if other.Seed == made.Seed {
			known++
		}
	}
	if known == 1 && len(w.joinersIn(w.snapshot())) > 0 {
		w.violate("new keys are made for a cluster that has nodes")
	}
}

// joinersIn returns those whose servers are alive.
func (w *world) joinersIn(now snapshot) (joiners []*joiner) {
	for _, g := range now.guests {
		if j := w.kube.joiners[g.ID]; j != nil && g.alive() {
			joiners = append(joiners, j)
		}
	}
	return joiners
}

// judgeKubeadm checks what one write did to such a cluster. It is called with the world locked.
func (w *world) judgeKubeadm(write string, before, after snapshot) {
	if w.kube == nil {
		return
	}
	api, alive := w.kube.api, w.joinersIn(after)
	for _, g := range after.guests {
		if j := w.kube.joiners[g.ID]; j != nil && !slices.ContainsFunc(before.guests, func(old vm) bool { return old.ID == g.ID }) {
			w.judgeUserData(write, j, g.UserData, alive)
		}
	}
	if strings.HasPrefix(write, "DELETE images/planctl-keys.") && len(alive) > 0 && !slices.ContainsFunc(w.keysObjects(), w.opensCluster) {
		w.violate("%s takes the keys from a cluster that has nodes", write)
	}
	if api == nil || w.tearingDown["edge"] {
		return
	}
	w.judgeSkew(write, after)
	w.judgeUpgrade(write, before, after)
	w.judgeRestore(write, before, after)
	if api.collected && len(after.voters["edge"]) == 0 {
		w.violate("%s removes the last voter", write)
	}
	for _, j := range w.joinersIn(before) {
		// A real delete takes long enough for the node to become a voter first.
		if j.voter && !j.restores && j.running() && len(j.phases) > 1 && !slices.Contains(alive, j) {
			w.violate("%s deletes a VM that is about to add itself to etcd", write)
		}
	}
	for _, j := range alive {
		if write == "POST token of "+j.name && api.objects[j.tokenPath()] != nil && !api.tokens[j.tokenPath()] {
			w.judgeToken(write, j, alive, after)
		}
		api.tokens[j.tokenPath()] = api.objects[j.tokenPath()] != nil
		if write == "DELETE nodes/"+j.name && j.registered && !j.borrowsNode && api.node(j.name) == nil {
			w.violate("%s deletes the Node of a VM that runs", write)
		}
	}
}

// opensCluster reports whether an object of keys is enough to go on with.
func (w *world) opensCluster(id string) bool {
	api := w.kube.api
	return api == nil || !api.collected || w.kube.keys[id].PKI.CA.Private == string(api.pki["ca.key"])
}

func (w *world) judgeUserData(write string, j *joiner, userData []byte, alive []*joiner) {
	if j.restores {
		// Its host key opens nothing.
		userData = bytes.Replace(userData, []byte("OPENSSH PRIVATE KEY"), nil, 2)
	}
	if bytes.Contains(userData, []byte("PRIVATE KEY")) || bytes.Contains(userData, []byte("AGE-SECRET-KEY")) {
		w.violate("%s puts a private key into user data", write)
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(w.kube.keys)), func(k sealedKeys) bool { return k.Seed != "" && bytes.Contains(userData, []byte(k.Seed)) }) {
		w.violate("%s puts the seed of all tokens into user data", write)
	}
	for _, other := range w.kube.joiners {
		if other != j && !j.restores && (other.token == j.token || j.voter && other.certKey == j.certKey) {
			w.violate("%s gives it the secrets of another VM, %s", write, other.name)
		}
	}
	collected := w.kube.api != nil && w.kube.api.collected
	switch {
	case j.restores:
	case j.init && collected:
		w.violate("%s runs init for a cluster whose CAs were collected", write)
	case j.init && slices.ContainsFunc(alive, func(other *joiner) bool { return other != j && other.voter }):
		w.violate("%s runs init beside another voter", write)
	case j.voter && !j.init && j.caHash == "":
		w.violate("%s makes a voter that does not know the CA", write)
	}
}

func (w *world) judgeToken(write string, j *joiner, alive []*joiner, now snapshot) {
	joining := func(other *joiner) bool {
		return other != j && other.voter && !other.failed && len(other.phases) > 0 && (other.running() || w.kube.api.objects[other.tokenPath()] != nil)
	}
	hadWorkers := slices.ContainsFunc(slices.Collect(maps.Values(w.kube.joiners)), func(other *joiner) bool { return !other.voter && other.registered })
	enough := slices.ContainsFunc(w.commits, func(c *commit) bool { return c.edge().Kubeadm && len(c.edge().founders()) <= len(now.voters["edge"]) })
	switch {
	case j.registered:
		w.violate("%s brings a spent token back", write)
	case j.voter && slices.ContainsFunc(alive, joining):
		w.violate("%s lets a second voter join", write)
	case !j.voter && !hadWorkers && !enough:
		w.violate("%s lets a worker join before the voters, which are %v", write, now.voters["edge"])
	}
}

// checkKubeadmRest demands that nothing is left of the joins, and that each VM has its Node.
func (w *world) checkKubeadmRest(p plan, now snapshot) {
	if keys := w.keysObjects(); len(keys) != 1 || !w.opensCluster(keys[0]) {
		w.violate("the cluster has %d objects of keys, and needs one that opens it", len(keys))
	}
	api, joiners := w.kube.api, w.joinersIn(now)
	if api == nil {
		w.violate("the cluster has no API")
		return
	}
	w.checkVersions(p, now)
	if len(api.bootstrapTokens()) > 0 || api.objects[certsPath] != nil {
		w.violate("a token or kubeadm-certs is left among %v", slices.Sorted(maps.Keys(api.objects)))
	}
	if len(api.nodes()) != len(joiners) || slices.ContainsFunc(joiners, func(j *joiner) bool { return !now.isReady(j.server) }) {
		w.violate("%d VMs have %d Nodes, or not all are Ready", len(joiners), len(api.nodes()))
	}
}
