package report

import (
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// userOf returns who may log in to a node, if its plan tells. cloud-init gives sshKeys to the image's own user.
func userOf(plan *schema.Cluster, n planner.NodeStatus) string {
	if plan == nil || plan.Set(n.Set) == nil {
		return ""
	}
	set := plan.Set(n.Set)
	gotKeys := len(set.Machine.SSHKeys) > 0 && n.Adopted == ""
	coreOS := (plan.InstallsOpenShift() || plan.Assets != "") && (set.Role.Joins() || set.Role == schema.RoleBootstrap)
	if set.Machine.Boot != schema.BootCloudInit && (gotKeys || coreOS) {
		return "core"
	}
	return ""
}
