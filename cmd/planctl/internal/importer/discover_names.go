package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// roleWords are what installers call the roles in a VM's name.
var roleWords = map[string]schema.Role{
	"bootstrap": schema.RoleBootstrap, "ctlplane": schema.RoleCtlplane, "master": schema.RoleCtlplane,
	"control": schema.RoleCtlplane, "controlplane": schema.RoleCtlplane, "cp": schema.RoleCtlplane, "sno": schema.RoleCtlplane,
	"arbiter": schema.RoleArbiter, "etcd": schema.RoleEtcd,
	"worker": schema.RoleWorker, "compute": schema.RoleWorker, "infra": schema.RoleWorker,
}

var wordSeparator = regexp.MustCompile(`[^a-z0-9]+`)

// parseVMName splits a VM's name at its last word for a role: x-abc12-master-0 is a ctlplane of x-abc12.
// A name without one has no role.
func parseVMName(name string) (stem string, role schema.Role) {
	host, _, _ := strings.Cut(strings.ToLower(name), ".")
	words := wordSeparator.Split(host, -1)
	for i, word := range slices.Backward(words) {
		if role, found := roleWords[strings.TrimRight(word, "0123456789")]; found {
			return strings.Join(words[:i], "-"), role
		}
	}
	return "", ""
}
