package capi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/planctl/planctl/providers"
)

const (
	fieldStatus    = "status"
	fieldNamespace = "namespace"
	// helmLimit is Helm's own default timeout. A person's upgrade gets as long.
	helmLimit = 5 * time.Minute
)

type releaseSpec struct {
	namespace string
	// values is called only for a write.
	values func() []byte
	// after is the number of the revision that the plan was made from.
	after int
	// deployments names the MachineDeployments that should exist.
	deployments []string
	scaling     scaling
	// keeps names the groups whose Machines stay, says the diff. It rests on trial, unless that is nil.
	keeps    []string
	trial    *trial
	trialKey string
	// joinFault judges the sets' versions by a trial, which the diff may not have had.
	joinFault func(*trial) string
}

func (releaseSpec) Kind() providers.Kind { return kindRelease }

func releaseKey(cluster string) providers.Key { return providers.Key{Kind: kindRelease, Name: cluster} }

// releaseObject stands for the release and for all that it brought about, so it lasts until
// Cluster API has removed the cluster.
func releaseObject(c *cluster, now time.Time) providers.Object {
	o := providers.Object{
		Key: releaseKey(c.name), ID: c.namespace.Name + "/" + c.name, Parent: c.namespace.Name, Phase: providers.Ready,
		Needs: append([]providers.Key{secretKey(c.name)}, c.credentialInUse()...),
	}
	removing := c.object != nil && deleting(c.object.Metadata)
	if removing {
		o.Changed = deletedAt(c.object.Metadata)
	}
	if len(c.revisions) == 0 {
		o.Phase = providers.Deleting
		if c.object != nil && !removing {
			o.Phase, o.Detail = providers.Broken, "Helm has no record of it, and its Cluster lives on"
		}
		return o
	}
	latest := c.latest()
	// A set's time to become ready counts from the last orders.
	o.Created, o.Changed = latest.CreationTimestamp.UTC(), cmp.Or(o.Changed, c.lastGrown())
	switch {
	case removing:
		o.Phase, o.Detail = providers.Building, "Cluster API is removing the cluster"
	case latest.pending() && latest.byHand() && now.Sub(o.Created) < helmLimit:
		o.Phase, o.Detail = providers.Building, fmt.Sprintf("somebody's Helm is at work on revision %d", latest.number())
	}
	o.Fields = []providers.Field{{Name: fieldStatus, Value: latest.status()}, {Name: fieldNamespace, Value: c.namespace.Name}}
	if applied := c.appliedInputs(); len(applied) > 0 {
		o.Fields = append(o.Fields, applied[0].fields()...)
	}
	return o
}

// findRelease asks afresh whether a release or its Cluster exists, and whether that is the fleet's.
func (s session) findRelease(ctx context.Context, namespace, name string) (found, ours bool, err error) {
	if last, err := s.lastRevision(ctx, namespace, name); err != nil || last.number() > 0 {
		return true, last.Labels[labelFleet] == s.fleet, err
	}
	cluster, found, err := s.find(ctx, s.resources.clusters, namespace, name)
	return found, cluster.Annotations[annotationOwner] == s.owner(name), err
}

func (s session) install(ctx context.Context, name string, spec releaseSpec) (providers.Object, error) {
	s.writing.Store(name, true)
	defer s.writing.Delete(name)
	if err := s.confirm(ctx, name, spec); err != nil {
		return providers.Object{}, err
	}
	err := s.deploy(ctx, name, spec, "install", "--server-side")
	if err != nil {
		// Helm has ended, so what it has not stored by now it never will.
		if last, unknown := s.lastRevision(ctx, spec.namespace, name); unknown == nil && last.Labels[labelFleet] != s.fleet {
			err = refused{err}
		}
	}
	return providers.Object{ID: spec.namespace + "/" + name, Parent: spec.namespace}, err
}

func (s session) upgrade(ctx context.Context, object providers.Object, spec releaseSpec) error {
	last, err := s.lastRevision(ctx, spec.namespace, object.Name)
	if err != nil {
		return err
	}
	if last.number() != spec.after || last.Labels[labelFleet] != s.fleet {
		return refusal("somebody has changed the release since revision %d", spec.after)
	}
	s.writing.Store(object.Name, true)
	defer s.writing.Delete(object.Name)
	if err := s.confirm(ctx, object.Name, spec); err != nil {
		return err
	}
	if last.pending() || last.status() == statusUninstalled {
		if err := s.markFailed(ctx, last); err != nil {
			return err
		}
	}
	if err := s.deploy(ctx, object.Name, spec, "upgrade", "--server-side=true", "--history-max=10"); err != nil {
		return err
	}
	if err := s.finishScaling(ctx, spec.namespace, spec.scaling); err != nil {
		return err
	}
	return s.deleteOrphanedGroups(ctx, object.Name, spec)
}

// deleteOrphanedGroups deletes the node groups that only a failed revision made, of which Helm loses track.
func (s session) deleteOrphanedGroups(ctx context.Context, name string, spec releaseSpec) error {
	deployments, _, err := s.listMetadata(ctx, s.resources.deployments, spec.namespace, "")
	if err != nil {
		return err
	}
	for _, deployment := range deployments {
		if deployment.Annotations[annotationRelease] != name || slices.Contains(spec.deployments, deployment.Name) {
			continue
		}
		if err := s.remove(ctx, s.resources.deployments, deployment); err != nil {
			return err
		}
	}
	return nil
}

// deploy applies on the server, and by force: only so does a write undo a kubectl scale, or half an upgrade.
func (s session) deploy(ctx context.Context, name string, spec releaseSpec, command ...string) error {
	labels := map[string]string{labelFleet: s.fleet, labelCluster: name, labelRevision: strconv.Itoa(spec.after + 1), labelSource: sourceOf(s.site.Chart)}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		command = append(command, "--labels="+key+"="+labels[key])
	}
	return s.helm(ctx, call{
		namespace: spec.namespace, release: name, args: append(command, "--force-conflicts", "--values=-"),
		chart: &s.site.Chart, values: spec.values(),
	})
}

// uninstall only begins the removal, which Cluster API carries out. So the release is gone only if it was before.
func (s session) uninstall(ctx context.Context, object providers.Object) (gone bool, err error) {
	last, err := s.lastRevision(ctx, object.Parent, object.Name)
	if err != nil {
		return false, err
	}
	installed := last.number() > 0
	if installed {
		if last.Labels[labelFleet] != s.fleet {
			return false, refusal("the release is no longer planctl's")
		}
		if err := s.helm(ctx, call{namespace: object.Parent, release: object.Name, args: []string{"uninstall", "--ignore-not-found"}}); err != nil {
			return false, err
		}
	}
	cluster, found, err := s.find(ctx, s.resources.clusters, object.Parent, object.Name)
	switch {
	case err != nil:
		return false, err
	case found && !deleting(cluster) && cluster.Annotations[annotationOwner] == s.owner(object.Name):
		// Helm leaves a Cluster of which it has no record.
		return false, s.remove(ctx, s.resources.clusters, cluster)
	case found || installed:
		return false, nil
	}
	machines, _, err := s.listMetadata(ctx, s.resources.machines, object.Parent, "")
	return err == nil && len(machines) == 0, err
}
