package planner

import (
	"github.com/planctl/planctl/providers"
)

// A Verb is what an action does.
type Verb string

// The verbs. Wait and Report write nothing.
const (
	Create Verb = "create"
	Update Verb = "update"
	// Replace deletes an object whose successor is, or will be, a Create.
	Replace Verb = "replace"
	Delete  Verb = "delete"
	// Wait stands for something under way that ends by itself.
	Wait Verb = "wait"
	// Report is a difference that planctl leaves to a person. It is always held.
	Report Verb = "report"
)

// The kinds that the planner adds to a provider's.
const (
	KindRecord  providers.Kind = "record"
	kindCluster providers.Kind = "cluster"
	// kindEndpoint stands for all by which clients arrive.
	kindEndpoint providers.Kind = "endpoint"
	// KindMember is a member of etcd: it is created as a learner, and updated to a voter.
	KindMember providers.Kind = "member"
	// KindLeadership is the lead of etcd. An update takes it from a node that has it, and fails unless etcd can spare the node.
	KindLeadership providers.Kind = "leadership"
	// KindPower is whether a node's VM is on.
	KindPower providers.Kind = "power"
	// KindBackup is a backup of etcd. A create takes one for the action's BackupReason, and an update reads all of the one that it names.
	KindBackup providers.Kind = "backup"
	// KindHandover is the create that gives the backup in the record's Restore, and the CAs, to the VM in Object.
	KindHandover providers.Kind = "handover"
	// KindConfig is what joining nodes read from a kubeadm cluster, and KindAddons its kube-proxy and CoreDNS. An
	// update gives them the plan's settings, for the action's SettingsChange.
	KindConfig providers.Kind = "kubeadm-config"
	KindAddons providers.Kind = "addons"
	// KindAssets is the output of OpenShift's installer. A create runs it, and fails with a *providers.Refusal if it refuses.
	KindAssets providers.Kind = "assets"
	// KindUpgrade is named by a version of OpenShift. A create asks the cluster for it, and a delete withdraws planctl's own request.
	KindUpgrade providers.Kind = "upgrade"
	// KindInstall is the whole of OpenShift's install. It is waited for, or reported.
	KindInstall providers.Kind = "install"
)

// A Power is what an update of KindPower switches a VM to.
type Power string

// The positions. PowerDown is off by a clean shutdown.
const (
	PowerOn   Power = "on"
	PowerOff  Power = "off"
	PowerDown Power = "down"
)

// An Action is one write, or one thing to wait for.
type Action struct {
	Verb Verb
	providers.Key
	// Site is where it happens. Node is the node that it serves, if any.
	Site   string
	Node   string
	Reason string
	// Changes are the fields that differ, for an update or a replacement.
	Changes []providers.Change
	// Sets counts the nodes that it has a site make, replace and delete, where that manages whole sets.
	Sets []SetChange
	// Loses names the disks that it deletes with their data, and Outage is true if the cluster is down meanwhile.
	Loses  []string
	Outage bool
	// InGuest is true for an action within the VMs, which no provider makes.
	InGuest bool
	// Power is set for the stop or the start of the VM in Object.
	Power Power
	// BackupReason and SettingsChange are set for the kinds that name them.
	BackupReason   BackupReason
	SettingsChange *providers.SettingsChange
	// Hold is set when it may not run now.
	Hold *Hold

	// After holds the indexes of the plan's actions that must be done first.
	After []int
	// Resource is what should be, Object what is, and State what the record is to say.
	Resource *providers.Resource
	Object   *providers.Object
	State    *providers.State
	// Origin goes into the record with the state, if it is set.
	Origin *providers.Origin

	// approvalID identifies the action for approval, where it may need one.
	approvalID approvalID
	part       part
	// removes is true for a delete and for the wait that follows it.
	removes bool
	// afterTraffic marks a step in a node's departure, which waits until the balancers have let go of the node.
	afterTraffic bool
	// budgeted marks an action that lowers the number of nodes.
	budgeted bool
	// switchover is its part in a change of the endpoint.
	switchover switchoverStep
	// discards marks the delete of a kept disk, and marksDisk the write of whether one is kept.
	discards, marksDisk bool
	// growth is the quota that an update, or a replacement under the same name, will take.
	growth []providers.Amount
}

// Writes reports whether the action changes anything when it runs.
func (a Action) Writes() bool { return a.Verb != Wait && a.Verb != Report }

// Destroys reports whether the action deletes its object.
func (a Action) Destroys() bool { return a.Verb == Delete || a.Verb == Replace }

// Held reports whether the action counts as held. One that only waits its turn does not.
func (a Action) Held() bool { return a.Hold != nil && a.Hold.Code != HoldTurn }

// NeedsPerson reports whether the action stays held until someone steps in.
func (a Action) NeedsPerson() bool { return a.Hold != nil && !a.Hold.Code.passes() }
