package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A requestPreview tells what the requests for one cluster's nodes bring about, from what its plans do.
type requestPreview struct {
	// before is the diff without any request.
	before, after report.Result
}

func (p plans) previewRequest(cmd *cobra.Command, edit reconcile.Edit, approve string) requestPreview {
	none := func(_ *providers.StoredRecord, next *providers.State) error {
		next.Nodes = nil
		return nil
	}
	return requestPreview{
		before: p.diffSites(cmd, observeTimeout, reconcile.Options{Preview: true, Assume: none}),
		after:  p.observe(cmd, observeTimeout, reconcile.Options{Approve: approve, Assume: edit}),
	}
}

func onlyCluster(result report.Result) reconcile.ClusterReport {
	if len(result.Report.Clusters) == 0 {
		return reconcile.ClusterReport{}
	}
	return result.Report.Clusters[0]
}

func (r requestPreview) cluster() reconcile.ClusterReport { return onlyCluster(r.after) }

// alone reports whether a sync would do nothing but what has been asked of single nodes.
// Asking for one reboot must not also apply whatever a checkout has in it.
func (r requestPreview) alone() bool {
	c := onlyCluster(r.before)
	switch record := c.Sighting.Record; {
	case record == nil:
		return false
	case record.Plan != "" && record.Plan == planner.Content(r.before.Fleet, c.Spec):
		return true // It is the plan that was last synced.
	case record.Commit != "" && c.OriginDue:
		return false
	}
	return !slices.ContainsFunc(c.Actions, func(a planner.Action) bool {
		stale := a.Held() && a.Hold.Code == planner.HoldStale
		return stale || a.Writes() && !a.NeedsPerson() && !a.InGuest && a.Kind != planner.KindRecord
	})
}

// added returns the actions that there would not be without the requests.
func (r requestPreview) added() []planner.Action {
	return slices.DeleteFunc(slices.Clone(r.cluster().Actions), func(a planner.Action) bool {
		same := func(b planner.Action) bool { return a.Key == b.Key && a.Verb == b.Verb && a.Reason == b.Reason }
		return a.Kind == planner.KindRecord || slices.ContainsFunc(onlyCluster(r.before).Actions, same)
	})
}

// write leaves out what other plans would do. Their digest would release that too.
func (r requestPreview) write(out io.Writer) {
	if r.alone() || len(r.after.Report.Clusters) == 0 {
		fmt.Fprint(out, r.after.Diff(colour(out)))
		return
	}
	own := r.cluster()
	own.Actions, own.Digest = r.added(), ""
	for i, a := range own.Actions {
		if a.Held() && a.Hold.Code == planner.HoldStale {
			own.Actions[i].Hold = nil // Whoever has the right plans is not held.
		}
	}
	fmt.Fprint(out, report.Actions(own, colour(out)))
	fmt.Fprintln(out, "These plans have other changes for the cluster too, so this command carries out none. It only changes the request.")
}

// impossible refuses to store a replacement that only another plan could release, perhaps years later.
func (r requestPreview) impossible(vms []providers.Object) error {
	record := r.cluster().Sighting.Record
	for _, a := range r.added() {
		switch {
		case !isAbout(a, vms) || !a.Held() || record == nil:
		case a.Hold.Code == planner.HoldMembership:
			return fmt.Errorf("%s cannot be replaced, as planctl has no way to change the members of this cluster's etcd", a.Name)
		case a.Hold.Code != planner.HoldQuorum || len(record.Voters) != 1:
		case r.cluster().Spec.Kubeadm != nil:
			return fmt.Errorf("%s is the only voter, and cannot be replaced now: %s", a.Name, a.Hold.Message)
		default:
			return fmt.Errorf("%s cannot be replaced, as it is the only voter, and etcd's data would go with it", a.Name)
		}
	}
	return nil
}

// leavesWork reports whether a node that has one of the VMs' names, or that their requests have made, is not yet as it should be.
func (r requestPreview) leavesWork(vms []providers.Object) bool {
	return slices.ContainsFunc(r.added(), func(a planner.Action) bool { return a.Kind == providers.KindNode }) ||
		slices.ContainsFunc(r.cluster().Actions, func(a planner.Action) bool { return isAbout(a, vms) })
}

func isAbout(a planner.Action, vms []providers.Object) bool {
	return slices.ContainsFunc(vms, func(vm providers.Object) bool { return vm.Key == a.Key })
}
