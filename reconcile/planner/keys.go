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

// A cluster's keys are never changed in place. Their successor is created, read back from
// the site, and named in the record. Only a later pass deletes the old object.

// ErrNoAgeKey is why nothing is known of a cluster's keys.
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
		case o.Sealed == "" && o.Detail != "":
			return nil, fmt.Errorf("%w: %s", errKeysUnlisted, o.Detail)
		case o.Sealed == "":
			return nil, errKeysUnlisted
		case referenceTo(o).Hash != named.Hash:
			return nil, fmt.Errorf("the keys %s are not those that the record names, as their hash differs: put the object back as it was", named.Name)
		default:
			envelope, err := v.Keyring().Open(o.Sealed)
			if err != nil {
				return nil, fmt.Errorf("the keys %s %w: give the key that built the cluster. To let another in, name both in fleet.recipients, and sync once with the first", named.Name, err)
			}
			return envelope, nil
		}
	}
	return nil, fmt.Errorf("the keys %s (%s) %w, and are never made again: %s", named.Name, named.ID, errKeysMissing, v.restoreKeys())
}

func (v View) restoreKeys() string {
	if v.Cluster != nil && v.Cluster.InstallsOpenShift() {
		return "put that object back, or tear the cluster down"
	}
	return "put that object back, or restore the cluster from a backup, which has them; " + schema.RecoveryGuide
}

var (
	errKeysUnlisted = errors.New("the site does not list the cluster's keys just now")
	errKeysMissing  = errors.New("are missing from the site")
)

// Keyring returns what seals and opens the cluster's keys.
func (v View) Keyring() clusterkeys.Keyring {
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

// findKeys returns the keys in force, which are nil if there are none yet. Only those that fit are taken
// up. If it cannot tell, found is false, and why says so unless a wait will do.
func (p *nodePlan) findKeys(fits func(clusterkeys.Keys) bool) (current *clusterkeys.Envelope, found bool, why *Hold) {
	current, err := p.view.Keys()
	switch {
	case errors.Is(err, ErrNoAgeKey) && p.state.Keys.ID == "":
		return nil, false, hold(HoldKeys, "a cluster that planctl installs needs --age-key, which seals its keys; planctl keygen makes one")
	case errors.Is(err, ErrNoAgeKey):
		return nil, false, hold(HoldKeys, "a cluster that planctl installs needs --age-key: give the one that it was built with")
	case p.state.Keys.ID == "":
		current = nil // Any that the record names are those of a cluster that has been torn down.
	case err != nil && !errors.Is(err, errKeysUnlisted):
		return nil, false, hold(HoldKeys, "%v", err)
	}
	if unread, why := p.awaitKeys(); unread {
		return nil, false, why
	}
	if current != nil && !fits(current.Keys) {
		current, p.state.Keys = nil, providers.KeysReference{}
	}
	return p.adoptKeys(current, fits), true, nil
}

func (p *nodePlan) lostKeysHold() *Hold {
	return hold(HoldKeys, "the cluster has nodes, and the site has no keys for it that this age key opens. They are never made again: "+
		"give the right key, or %s", p.view.restoreKeys())
}

// sealHold returns why no keys can be sealed.
func (p *nodePlan) sealHold() *Hold {
	if refusal := p.view.Keyring().Check(); refusal != nil {
		return hold(HoldKeys, "%v", refusal)
	}
	return nil
}

// reseal makes a successor for keys that are sealed for others than they should be.
func (p *nodePlan) reseal(current *clusterkeys.Envelope) {
	if why := p.sealHold(); why != nil {
		p.notes = append(p.notes, "the keys are not sealed for fleet.recipients yet, as "+why.Message)
	} else if p.view.Keyring().Outdated(current) {
		p.createKeys(&current.Keys, current, "the same keys, sealed for the age keys that are now in use")
	}
}

// discardKeys clears the way for a new cluster, where the site has the keys of one whose nodes are not to be seen.
func (p *nodePlan) discardKeys() {
	p.state.Keys = providers.KeysReference{}
	objects := keysOn(p.view.Home())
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

// forgetKeys deletes keys that nothing rests on, once the record no longer names them.
func (p *nodePlan) forgetKeys(reason string) {
	p.state.Keys = providers.KeysReference{}
	objects := keysOn(p.view.Home())
	for i := range objects {
		p.deleteKeys(p.cluster.Site, &objects[i], reason, nil)
	}
}

// awaitKeys sees to an object that exists, or may, and that cannot be read. It reports whether there is one.
func (p *nodePlan) awaitKeys() (unread bool, why *Hold) {
	objects := keysOn(p.view.Home())
	i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.Sealed == "" })
	if i < 0 {
		return false, nil
	}
	switch o := &objects[i]; {
	case o.Phase == providers.Failed && o.ID != p.state.Keys.ID:
		p.deleteKeys(p.cluster.Site, o, "their upload was cut short", nil)
	case o.Phase == providers.Unknown || o.Phase == providers.Failed:
		return true, hold(HoldKeys, "the keys %s cannot be read: %s", o.Name, o.Detail)
	default:
		p.addKeysAction(Action{Verb: Wait, Key: o.Key, Reason: o.Detail})
	}
	return true, nil
}

// adoptKeys has the record name the best successor of the current keys, which may be nil, and returns it.
// Once it does, the other objects go.
func (p *nodePlan) adoptKeys(current *clusterkeys.Envelope, fits func(clusterkeys.Keys) bool) *clusterkeys.Envelope {
	named, objects := p.state.Keys, keysOn(p.view.Home())
	for _, o := range slices.Backward(objects) {
		if current != nil && schema.NodeIndex(o.Name) <= schema.NodeIndex(p.state.Keys.Name) {
			continue
		}
		if next, err := p.view.Keyring().Open(o.Sealed); err == nil && fits(next.Keys) && (current == nil || p.succeeds(next.Keys, current.Keys)) {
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
	case current.Assets != nil:
		return next.Assets.ClusterID == current.Assets.ClusterID && next.Assets.InfraID == current.Assets.InfraID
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
		Spec: keysSpec{p.view.Keyring(), keys, earlier},
	}
	p.addKeysAction(Action{Verb: Create, Key: resource.Key, Reason: reason, Resource: resource})
	return &p.actions[len(p.actions)-1]
}

// dropKeys deletes those of a cluster that is to have none, once its nodes have gone.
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
	// A second reason to delete one is no second delete.
	if i := slices.IndexFunc(p.actions, func(a Action) bool { return a.Object != nil && isKeys(*a.Object) && a.Object.ID == o.ID }); i >= 0 {
		return &p.actions[i]
	}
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
