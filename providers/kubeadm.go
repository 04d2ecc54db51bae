package providers

import (
	"slices"
	"time"
)

// Kubeadm is what a record keeps of a kubeadm cluster.
type Kubeadm struct {
	// Initialized is set once its keys are complete. From then on only a restore runs kubeadm init, and
	// the API's internal address does not change.
	Initialized bool `json:"initialized,omitempty"`
	// Settings are those that the cluster has, or that Change is giving it.
	Settings Settings `json:"settings,omitempty"`
	// Change is stored before its first write, and cleared after its last.
	Change *SettingsChange `json:"change,omitempty"`
	// Expiring has, by VM ID, the end of each voter's certificate that is due for renewal.
	Expiring map[string]time.Time `json:"expiring,omitempty"`
	// Restore is the one under way. Restored names the backup of the last, for as long as the plan does.
	Restore  *Restore `json:"restore,omitempty"`
	Restored string   `json:"restored,omitempty"`
	// Superseded names the old voters that a restore has left to be deleted.
	Superseded []string `json:"superseded,omitempty"`
	// Unpinned names the ctlplane that a restore has made while the old voters still had the pinned names.
	Unpinned string `json:"unpinned,omitempty"`
}

// A Setting is one of schema.Kubeadm's Settings.
type Setting struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// Settings has at most one of each field.
type Settings []Setting

// Value returns that of a field, or nothing.
func (list Settings) Value(field string) string {
	if i := slices.IndexFunc(list, func(s Setting) bool { return s.Field == field }); i >= 0 {
		return list[i].Value
	}
	return ""
}

// A SettingsChange brings new Settings into a live cluster: first those that joining nodes read, and
// then those of the add-ons. With a new version it is an upgrade, and the voters are replaced in between.
type SettingsChange struct {
	// ID tells it from every other. The cluster itself notes it, as each of the two steps ends.
	ID string `json:"id"`
	// Fields names the settings that have changed, sorted.
	Fields []string `json:"fields"`
	// From is the version before an upgrade.
	From string `json:"from,omitempty"`
	// Addons is a hash of the settings that kube-proxy and CoreDNS had before it, to tell a revert by.
	Addons string `json:"addons,omitempty"`
	// Configured is set once the first step is seen to be done.
	Configured bool `json:"configured,omitempty"`
}

// A Restore rebuilds the control plane from a backup. It is stored once it is approved, and cleared
// once the new ctlplane is healthy.
type Restore struct {
	// Digest and Settings are those of the backup which was approved.
	Backup   string   `json:"backup"`
	Digest   string   `json:"digest"`
	Settings Settings `json:"settings,omitempty"`
	// Checked is set once all of the backup has been read and found whole. Nothing stops before.
	Checked bool `json:"checked,omitempty"`
	// OwesBackup is true if the approved diff had one of the old etcd, until the first voter is stopped.
	OwesBackup bool `json:"owesBackup,omitempty"`
	// Node is the new ctlplane, and the only voter. It is set once all the old ones are off. Tried also names any before it.
	Node  string   `json:"node,omitempty"`
	Tried []string `json:"tried,omitempty"`
	// Before is for a restore that is called off.
	Before BeforeRestore `json:"before"`
}

// BeforeRestore holds the fields of a State that a restore overwrites.
type BeforeRestore struct {
	Voters      []string        `json:"voters,omitempty"`
	VoterChange *VoterChange    `json:"voterChange,omitempty"`
	Settings    Settings        `json:"settings,omitempty"`
	Change      *SettingsChange `json:"change,omitempty"`
}

// Rebuilds reports whether a restore, which may be nil, has made this node its new ctlplane.
func (r *Restore) Rebuilds(node string) bool { return r != nil && r.Node == node }
