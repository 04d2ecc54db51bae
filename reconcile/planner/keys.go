package planner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A kubeadm cluster's keys are never changed in place. Their successor is created, read back from
// the site, and named in the record. Only a later pass deletes the old object.

// ErrNoAgeKey is why nothing is known of a kubeadm cluster's keys.
var ErrNoAgeKey = errors.New("the cluster's keys need --age-key")

// Keys opens those that the record names. It returns nil where that names none.
func (v View) Keys() (*clusterkeys.Envelope, error) {
	named := v.State().Keys
	switch {
	case v.AgeKey == nil:
		return nil, ErrNoAgeKey
	case named.ID == "":
		return nil, nil
	}
	for _, o := range keysOn(v.Home()) {
		switch {
		case o.ID != named.ID:
		case o.Sealed == "":
			return nil, errKeysUnlisted
		case referenceTo(o).Hash != named.Hash:
			return nil, fmt.Errorf("the keys %s are not those that the record names, as their hash differs: put the object back as it was", named.Name)
		default:
			envelope, err := v.keyring().Open(o.Sealed)
			if err != nil {
				return nil, fmt.Errorf("the keys %s %w: give the key that built the cluster. To let another in, name both in fleet.recipients, and sync once with the first", named.Name, err)
			}
			return envelope, nil
		}
	}
	return nil, fmt.Errorf("the keys %s (%s) %w, and are never made again: %s", named.Name, named.ID, errKeysMissing, restoreKeys)
}

const restoreKeys = "put that object back, or restore the cluster from a backup, which has them; " + schema.RecoveryGuide

var (
	errKeysUnlisted = errors.New("the site does not list the cluster's keys just now")
	errKeysMissing  = errors.New("are missing from the site")
)

func (v View) keyring() clusterkeys.Keyring {
	return clusterkeys.Keyring{AgeKey: v.AgeKey, Fleet: v.Fleet.Name, Cluster: v.Name, Recipients: v.Fleet.Recipients}
}

func isKeys(o providers.Object) bool { return o.Kind == providers.KindKeys }

// keysOn returns a site's objects of that kind, the newest first.
func keysOn(site SiteView) (objects []providers.Object) {
	for _, o := range site.Objects {
		if isKeys(o) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b providers.Object) int {
		return cmp.Or(schema.NodeIndex(b.Name)-schema.NodeIndex(a.Name), cmp.Compare(a.ID, b.ID))
	})
	return objects
}

func referenceTo(o providers.Object) providers.KeysReference {
	return providers.KeysReference{Name: o.Name, ID: o.ID, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(o.Sealed)))}
}

// planKeys finds the keys in force, and makes their successor if one is due. It returns why the cluster cannot go on.
func (p *nodePlan) planKeys() *Hold {
	current, err := p.view.Keys()
	switch {
	case errors.Is(err, ErrNoAgeKey):
		if p.state.Keys.ID == "" {
			p.createKeys(nil, nil, "sealed with age")
			return hold(HoldKeys, "a kubeadm cluster needs --age-key, which seals its keys; planctl keygen makes one")
		}
		return hold(HoldKeys, "a kubeadm cluster needs --age-key: give the one that it was built with")
	case p.state.Keys.ID == "":
		current = nil // Any that the record names are those of a cluster that has been torn down.
	case err != nil && !errors.Is(err, errKeysUnlisted):
		return hold(HoldKeys, "%v", err)
	}
	objects := keysOn(p.view.Home())
	if i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.Sealed == "" }); i >= 0 {
		return p.awaitKeys(objects[i])
	}
	first := current == nil
	current = p.adoptKeys(objects, current)
	if first && current != nil && current.Keys.PKI != nil && !p.hasKubernetesVMs() {
		p.discardKeys(objects)
		return nil
	}
	if current != nil {
		p.keys = &current.Keys
		p.state.Kubeadm.Initialized = p.state.Kubeadm.Initialized || current.Keys.PKI != nil
	}

	refusal := p.view.keyring().Check()
	switch collected := p.view.Guest.Collected; {
	case current == nil && p.hasKubernetesVMs(), (current == nil || current.Keys.PKI == nil) && (p.state.Formed || p.state.Kubeadm.Initialized):
		return hold(HoldKeys, "the cluster has nodes, and the site has no keys for it that this age key opens. They are never made again: "+
			"give the right key, or %s", restoreKeys)
	case current != nil && current.Keys.PKI != nil && refusal != nil:
		p.notes = append(p.notes, fmt.Sprintf("the keys are not sealed for fleet.recipients yet, as %v", refusal))
	case refusal != nil:
		return hold(HoldKeys, "%v", refusal)
	case current == nil:
		p.createKeys(nil, nil, "sealed with age")
	case current.Keys.PKI == nil && collected != nil:
		p.createKeys(collected, current, "the CAs that "+collected.First.Node+" has made, sealed with age")
	case p.view.keyring().Outdated(current):
		p.createKeys(&current.Keys, current, "the same keys, sealed for the age keys that are now in use")
	}
	return nil
}

// discardKeys clears the way for a new cluster, where the site has the CAs of one whose nodes are not to be seen.
func (p *nodePlan) discardKeys(objects []providers.Object) {
	p.state.Keys = providers.KeysReference{}
	for i := range objects {
		o := &objects[i]
		id := approvalOf("delete", o, nil)
		var why *Hold
		if !approved(p.state, id) {
			why = hold(HoldApproval, "nothing could reach that cluster without them: check that it is gone, then approve").until(id)
		}
		p.deleteKeys(p.cluster.Site, o, "they are those of an earlier cluster of this name", why).approvalID = id
	}
}

// awaitKeys waits for an object that exists, or may, and that cannot be read yet.
func (p *nodePlan) awaitKeys(o providers.Object) *Hold {
	if o.Phase == providers.Unknown {
		return hold(HoldKeys, "the keys %s cannot be read: %s", o.Name, o.Detail)
	}
	p.addKeysAction(Action{Verb: Wait, Key: o.Key, Reason: o.Detail})
	return nil
}

// adoptKeys has the record name the best successor of the current keys, which may be nil, and returns it.
func (p *nodePlan) adoptKeys(objects []providers.Object, current *clusterkeys.Envelope) *clusterkeys.Envelope {
	named := p.state.Keys
	for _, o := range slices.Backward(objects) {
		if current != nil && schema.NodeIndex(o.Name) <= schema.NodeIndex(p.state.Keys.Name) {
			continue
		}
		if next, err := p.view.keyring().Open(o.Sealed); err == nil && (current == nil || p.succeeds(next.Keys, current.Keys)) {
			current, p.state.Keys = next, referenceTo(o)
		}
	}
	if current != nil && named == p.state.Keys {
		for i, o := range objects {
			if o.ID != named.ID {
				p.deleteKeys(p.cluster.Site, &objects[i], "the record names "+named.Name, nil)
			}
		}
	}
	return current
}

// succeeds reports whether keys may take the place of others. CAs are worth nothing without the VM that has made them.
func (p *nodePlan) succeeds(next, current clusterkeys.Keys) bool {
	switch {
	case next.Seed != current.Seed:
		return false
	case current.PKI != nil:
		return next.PKI != nil && *next.PKI == *current.PKI
	case next.PKI == nil || p.state.Formed:
		return true
	}
	first := p.byName[next.First.Node]
	return first != nil && !first.gone() && first.vm != nil && first.vm.Mark.Nonce == next.First.Nonce
}

// createKeys seals keys, or new ones if they are nil, under the next name.
func (p *nodePlan) createKeys(keys *clusterkeys.Keys, earlier *clusterkeys.Envelope, reason string) *Action {
	number := 1
	if objects := keysOn(p.view.Home()); len(objects) > 0 {
		number = schema.NodeIndex(objects[0].Name) + 1
	}
	resource := &providers.Resource{
		Key:  providers.Key{Kind: providers.KindKeys, Name: p.cluster.Name + "-keys-" + strconv.Itoa(number)},
		Mark: providers.Mark{Fleet: p.view.Fleet.Name, Cluster: p.cluster.Name},
		Spec: keysSpec{p.view.keyring(), keys, earlier},
	}
	p.addKeysAction(Action{Verb: Create, Key: resource.Key, Reason: reason, Resource: resource})
	return &p.actions[len(p.actions)-1]
}

// dropKeys deletes those of a cluster that is no kubeadm cluster any more, once its nodes have gone.
func (p *nodePlan) dropKeys(reason string) {
	var why *Hold
	if p.hasKubernetesVMs() || p.view.HasSiteDown() {
		why = hold(HoldTurn, "they go when the nodes have gone")
	}
	for _, site := range p.view.Sites {
		objects := keysOn(site)
		for i := range objects {
			p.deleteKeys(site.Name, &objects[i], reason, why)
		}
	}
}

func (p *nodePlan) deleteKeys(site string, o *providers.Object, reason string, why *Hold) *Action {
	a := Action{Verb: Delete, Key: o.Key, Site: site, Reason: reason, Object: o, Hold: why, removes: true}
	if o.ID == "" || o.Phase == providers.Deleting {
		a.Verb, a.Hold = Wait, nil
	}
	p.actions = append(p.actions, a)
	return &p.actions[len(p.actions)-1]
}

func (p *nodePlan) addKeysAction(a Action) {
	a.Site = p.cluster.Site
	p.actions = append(p.actions, a)
}

// A keysSpec leaves all that is random to the write.
type keysSpec struct {
	keyring clusterkeys.Keyring
	keys    *clusterkeys.Keys
	earlier *clusterkeys.Envelope
}

var _ providers.KeysSpec = keysSpec{}

func (keysSpec) Kind() providers.Kind { return providers.KindKeys }

func (s keysSpec) Seal() (string, error) {
	if s.keys == nil {
		return s.keyring.Seal(clusterkeys.New(), nil)
	}
	return s.keyring.Seal(*s.keys, s.earlier)
}
