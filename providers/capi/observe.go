package capi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

// An inventory is one whole observation, and the provider's Expander.
type inventory struct {
	*connection
	plan      *schema.CAPISite
	fleet     string
	account   openstack.Account
	catalog   catalog
	resources capiResources
	// management is the UID of kube-system, which is the same by whatever address it is reached.
	management string
	// skew is how far the API server's clock is ahead.
	skew time.Duration
	// taken has the names of all namespaces that are not on their way out.
	taken    map[string]bool
	clusters map[string]*cluster
	// freshIDs are the credentials whose secret this process holds.
	freshIDs []string
	// chart describes the site's, or noChart says why it is not at hand.
	chart, noChart string
	// lostImages is true for the ID of an image that a set has and the project no longer does.
	lostImages map[string]bool
	// desired caches the answers of desiredOf, by plan.
	desired sync.Map
	// trials are those of the writes that are due, by cluster.
	trials map[string]*trial
}

// A cluster is all that the site shows of one of the fleet's. Any part may be missing.
type cluster struct {
	name       string
	namespace  *metav1.ObjectMeta
	credential *openstack.Credential
	secret     *metav1.ObjectMeta
	// unusedCredentials describes the credentials of other users that the cluster no longer uses.
	unusedCredentials []string
	// revisions are the release's that are not superseded, oldest first.
	revisions []revision
	object    *clusterObject
	groups    []group
	machines  []machine
	// foreign names what others have put into the namespace, and nameTaken is true if that has the cluster's name.
	foreign   []string
	nameTaken bool
}

// A listing is what the management cluster and Keystone answer.
type listing struct {
	now                        time.Time
	namespaces, secrets        []metav1.ObjectMeta
	revisions                  []revision
	objects                    []clusterObject
	controlPlanes, deployments []group
	machines                   []machine
	credentials                []openstack.Credential
}

func (p *provider) Observe(ctx context.Context, scope providers.Scope) (snapshot *providers.Snapshot, err error) {
	if p.current == nil {
		p.current, err = p.connect()
		if err != nil {
			return nil, err
		}
	}
	snapshot, err = p.observe(ctx, scope)
	if err != nil {
		// The next try reads the kubeconfig again, which may have been renewed.
		p.current.conn.Close()
		p.current = nil
	}
	return snapshot, err
}

func (p *provider) observe(ctx context.Context, scope providers.Scope) (*providers.Snapshot, error) {
	account, err := p.project.Account(ctx)
	if err != nil {
		return nil, err
	}
	inv := &inventory{connection: p.current, plan: p.site, fleet: scope.Fleet, account: account}
	inv.chart, inv.noChart = describeChart(p.site.Chart)
	var found listing
	var names *openstack.Catalog
	all, listCtx := errgroup.WithContext(ctx)
	all.Go(func() (err error) { names, err = p.project.Catalog(listCtx, scope.Clusters); return err })
	all.Go(func() (err error) { found.credentials, err = p.project.Credentials(listCtx); return err })
	all.Go(func() error { return p.list(listCtx, inv, &found) })
	if err := all.Wait(); err != nil {
		return nil, err
	}
	inv.catalog = names
	inv.index(found)
	if err := p.findUnusedCredentials(ctx, inv, found.credentials); err != nil {
		return nil, err
	}
	if err := inv.findLostImages(scope.Clusters, func(plans []*schema.Cluster) (catalog, error) { return p.project.Catalog(ctx, plans) }); err != nil {
		return nil, err
	}
	p.tryWrites(ctx, inv, scope)

	p.mu.Lock()
	p.last, inv.freshIDs = inv, slices.Collect(maps.Keys(p.fresh))
	p.mu.Unlock()
	snapshot := &providers.Snapshot{
		Place: inv.place(), Project: fmt.Sprintf("%s through the management cluster %s", account.Project, inv.management),
		Now: found.now, Warnings: append(inv.warnings(), names.Warnings...), Expander: inv,
		Namesakes: inv.namesakes(found), Elsewhere: inv.elsewhere(found),
	}
	for _, name := range slices.Sorted(maps.Keys(inv.clusters)) {
		c := inv.clusters[name]
		snapshot.Objects = append(snapshot.Objects, inv.objectsOf(c)...)
		if c.namespace != nil {
			snapshot.Records = append(snapshot.Records, recordOf(*c.namespace))
		}
	}
	return snapshot, nil
}

// list reads the management cluster, with one listing of each kind for all its clusters.
func (p *provider) list(ctx context.Context, inv *inventory, l *listing) (err error) {
	inv.resources, err = inv.discover(ctx)
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() (err error) {
		l.namespaces, l.now, err = inv.listMetadata(ctx, namespaces, "", "")
		return err
	})
	all.Go(func() (err error) {
		l.secrets, _, err = inv.listMetadata(ctx, secrets, "", "owner!=helm,"+labelFleet+"="+inv.fleet)
		return err
	})
	all.Go(func() (err error) {
		l.revisions, err = p.listRevisions(ctx, inv)
		return err
	})
	all.Go(listInto(ctx, inv.clients, inv.resources.clusters, &l.objects))
	all.Go(listInto(ctx, inv.clients, inv.resources.deployments, &l.deployments))
	all.Go(listInto(ctx, inv.clients, inv.resources.machines, &l.machines))
	all.Go(listInto(ctx, inv.clients, inv.resources.controlPlanes, &l.controlPlanes))
	return all.Wait()
}

func listInto[T any](ctx context.Context, c *clients, resource apiResource, items *[]T) func() error {
	return func() (err error) {
		*items, err = listAs[T](ctx, c, resource)
		return err
	}
}

func (inv *inventory) projectMark() string { return shortHash(inv.account.Project, inv.account.Region) }

func (inv *inventory) place() string { return "capi-" + shortHash(inv.management, inv.projectMark()) }

func (inv *inventory) owner(cluster string) string { return inv.fleet + "/" + cluster }

// index groups what is the fleet's by cluster. Nothing counts outside a namespace with our mark.
func (inv *inventory) index(l listing) {
	inv.taken, inv.clusters = map[string]bool{}, map[string]*cluster{}
	if !l.now.IsZero() {
		inv.skew = time.Until(l.now)
	}
	in := map[string]*cluster{}
	for _, m := range l.namespaces {
		inv.taken[m.Name] = !deleting(m)
		if m.Name == "kube-system" {
			inv.management = string(m.UID)
		}
		name := m.Labels[labelCluster]
		if m.Labels[labelFleet] == inv.fleet && m.Labels[labelProject] == inv.projectMark() && !deleting(m) && name != "" && inv.clusters[name] == nil {
			inv.clusters[name] = &cluster{name: name, namespace: &m}
			in[m.Name] = inv.clusters[name]
		}
	}
	for _, credential := range l.credentials {
		if name, ours := inv.clusterOf(credential); ours {
			inv.clusters[name] = inv.cluster(name)
			inv.clusters[name].credential = &credential
		}
	}
	for _, s := range l.secrets {
		if c := in[s.Namespace]; c != nil && s.Name == secretKey(c.name).Name {
			c.secret = &s
		}
	}
	for _, r := range l.revisions {
		if c := in[r.Namespace]; c != nil && r.release() == c.name {
			c.revisions = append(c.revisions, r)
		} else if c != nil {
			c.foreign = append(c.foreign, "the release "+r.release())
		}
	}
	for _, o := range l.objects {
		if c := in[o.Metadata.Namespace]; c != nil && o.Metadata.Name == c.name {
			c.object = &o
		} else if c != nil {
			c.foreign = append(c.foreign, "the Cluster "+o.Metadata.Name)
		}
	}
	for _, c := range in {
		inv.checkOwner(c)
	}
	assignToClusters(l, in)
}

// checkOwner forgets a release or Cluster that has the cluster's name and not its mark.
func (inv *inventory) checkOwner(c *cluster) {
	switch {
	case len(c.revisions) > 0:
		c.nameTaken = c.latest().Labels[labelFleet] != inv.fleet
	case c.object != nil:
		c.nameTaken = c.object.Metadata.Annotations[annotationOwner] != inv.owner(c.name)
	}
	if c.nameTaken {
		c.revisions, c.object, c.foreign = nil, nil, append(c.foreign, "the release or Cluster "+c.name)
	}
	c.foreign = slices.Compact(slices.Sorted(slices.Values(c.foreign)))
}

// cluster returns one that is empty if the site shows nothing of it.
func (inv *inventory) cluster(name string) *cluster {
	return cmp.Or(inv.clusters[name], &cluster{name: name})
}

func (inv *inventory) objectsOf(c *cluster) (objects []providers.Object) {
	if c.credential != nil {
		objects = append(objects, providers.Object{Key: credentialKey(c.name), ID: c.credential.ID, Phase: providers.Ready})
	}
	if c.secret != nil {
		objects = append(objects, secretObject(c))
	}
	if len(c.revisions) > 0 || c.object != nil || len(c.machines) > 0 {
		objects = append(objects, releaseObject(c, time.Now().Add(inv.skew)))
	}
	sizes := map[string]*providers.Size{}
	for _, m := range c.machines {
		if m.set == "" {
			continue
		}
		if _, done := sizes[m.set]; !done {
			sizes[m.set] = inv.machineSize(c, m.set)
		}
		node := m.node()
		// One on its way out may be the last of a rollout, which its group no longer counts.
		if !deleting(m.Metadata) {
			node.Size = sizes[m.set]
		}
		objects = append(objects, node)
	}
	for i := range objects {
		objects[i].Mark.Fleet, objects[i].Mark.Cluster = inv.fleet, c.name
	}
	return objects
}
