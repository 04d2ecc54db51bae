package report

import "github.com/planctl/planctl/schema"

// UserOf returns who may log in to a node of a set, if its plan tells. cloud-init gives sshKeys to the image's own user.
func UserOf(plan *schema.Cluster, setName string, adopted bool) string {
	if plan == nil || plan.Set(setName) == nil {
		return ""
	}
	set := plan.Set(setName)
	gotKeys := len(set.Machine.SSHKeys) > 0 && !adopted
	coreOS := (plan.InstallsOpenShift() || plan.Assets != "") && (set.Role.Joins() || set.Role == schema.RoleBootstrap)
	if set.Machine.Boot != schema.BootCloudInit && (gotKeys || coreOS) {
		return "core"
	}
	return ""
}
