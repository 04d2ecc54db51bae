package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Cluster is the resolved plan of one cluster.
type Cluster struct {
	Name string
	// Site holds the cluster's record, and the nodes that name no other.
	Site     string
	Position Position
	// Folder holds its plan. It is a slash path from the repository's root.
	Folder string
	// Hash changes when anything that the plan says of this cluster does, but for
	// approve, paused and labels. Layout, comments and the file's name do not count. It covers the
	// contents of secrets, so nothing that is shown, or that a node can read, may depend on it.
	Hash string
	// PublicHash covers the same and the files of postInstall, but a sealed file by its sealed
	// bytes and a "secret:NAME" by its name. So it is the same with and without Secrets.
	PublicHash string

	// Stage is one of the fleet's. It is empty if that has none, and may be for an absent cluster.
	Stage string
	// Labels are the operator's own, to select clusters by.
	Labels map[string]string

	// Absent asks for teardown. Such a cluster may have no sets.
	Absent bool
	// StrayState says why that, or Stopped, may not be meant for this cluster, as when a pattern states it.
	StrayState string
	Paused     bool
	// Stopped keeps the cluster powered off, and Sleep has it so during those windows: see Asleep.
	Stopped bool
	Sleep   []Window
	// Fencing allows two voters.
	Fencing bool
	// Undersized says that the ctlplanes are meant to be below their minimum size.
	Undersized bool
	// Protect forbids teardown. ProtectStated is false when that is only the default.
	Protect       bool
	ProtectStated bool
	// Force names nodes that go down without a drain, even while their state is unknown.
	Force []string
	// Discard names the retained disks to delete.
	Discard []string
	// Approve is the digest of the held actions that the plan releases.
	Approve string
	// Windows are the cluster's own, or else the fleet's. With none, any time will do.
	Windows []Window

	// Kubeconfig is the plan's own, or else that of its assets. It is nil with neither.
	Kubeconfig *File
	// Assets names the folder that openshift-install wrote, if the plan has one.
	Assets string
	// Kubeadmin is the password in that folder. Only a person needs it, so no fault of it is the plan's.
	Kubeadmin *File
	// Kubeadm is nil unless the plan has that block. Then it has no Kubeconfig, Assets or Etcd.
	Kubeadm *Kubeadm
	// Kubernetes is what planctl does through the cluster's API.
	Kubernetes Kubernetes
	// Etcd is nil unless the plan has that block.
	Etcd *Etcd
	// Backup is nil unless the plan has that block, which takes Kubeadm or Etcd.
	Backup *Backup
	// Restore names the backup to rebuild the control plane from. It takes Kubeadm and Backup.
	Restore string

	Network Network
	// Firewall asks for a security group for each role, which admits what Access says.
	Firewall bool
	Access   Access
	Ports    Ports

	LoadBalancer LoadBalancer
	DNS          DNS

	// OpenShift is nil unless the plan has that block.
	OpenShift *OpenShift
	// ChartValues go to the chart of a Cluster API site unread.
	ChartValues map[string]any
	// Sets is ordered by role (bootstrap, lb, etcd, ctlplane, arbiter, worker), then by name.
	Sets []*NodeSet
}

// HasAPI reports whether planctl has a way into the cluster's Kubernetes.
func (c *Cluster) HasAPI() bool { return c.Kubeconfig != nil || c.HasKeys() }

// HasKeys reports whether planctl installs the cluster, and so keeps its keys on its site.
func (c *Cluster) HasKeys() bool { return c.Kubeadm != nil || c.InstallsOpenShift() }

// Set returns the named set, or nil.
func (c *Cluster) Set(name string) *NodeSet {
	for _, set := range c.Sets {
		if set.Name == name {
			return set
		}
	}
	return nil
}

// Bootstrap returns the bootstrap set, or nil.
func (c *Cluster) Bootstrap() *NodeSet {
	for _, set := range c.Sets {
		if set.Role == RoleBootstrap {
			return set
		}
	}
	return nil
}

// NodeName returns the name of a set's node.
func (c *Cluster) NodeName(set *NodeSet, index int) string {
	if set.Role == RoleBootstrap {
		return c.Name + "-bootstrap"
	}
	return c.Name + "-" + set.Name + "-" + strconv.Itoa(index)
}

// NodeIndex returns the number that ends a node's name, or 0 when it has none.
func NodeIndex(name string) int {
	index, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	return index
}

// FreeNames returns a set's n lowest node names that are neither retired nor taken.
// With a nil taken, they are the names of a first creation.
func (c *Cluster) FreeNames(set *NodeSet, n int, taken func(name string) bool) []string {
	var names []string
	for index := 0; len(names) < n && (index == 0 || set.Role != RoleBootstrap); index++ {
		name := c.NodeName(set, index)
		if !slices.Contains(set.Retire, name) && (taken == nil || !taken(name)) {
			names = append(names, name)
		}
	}
	return names
}

// A Role is what the nodes of a set do.
type Role string

// The roles.
const (
	RoleBootstrap Role = "bootstrap"
	RoleLB        Role = "lb"
	RoleEtcd      Role = "etcd"
	RoleCtlplane  Role = "ctlplane"
	RoleArbiter   Role = "arbiter"
	RoleWorker    Role = "worker"
)

// Joins reports whether the VMs of the role become Kubernetes Nodes.
func (r Role) Joins() bool { return r != RoleBootstrap && r != RoleLB && r != RoleEtcd }

// A NodeSet is a number of like nodes.
type NodeSet struct {
	Name string
	Role Role
	// Replicas is the set's size. With Autoscale it is the most, for which names and addresses have to suffice.
	Replicas int
	// Autoscale is nil unless an autoscaler picks the size, which the cluster's record then holds.
	Autoscale *Bounds
	// CountFrom says what gives Replicas, such as a template, unless the plan states it itself.
	CountFrom string
	// Voter is true when the set's nodes are etcd members.
	Voter bool
	// Proxy is true for the set whose node runs HAProxy as the cluster's endpoint.
	Proxy bool
	// Ingress says whether the nodes are in the ingress pool: see Cluster.InPool.
	Ingress Membership
	// Site and Pins are empty unless the plan places nodes: see Cluster.SiteOf.
	Site string
	Pins map[string]Pin
	// Retire names nodes that must go and stay gone.
	Retire []string
	// Adopt gives, by node, the name or ID of the VM that "planctl adopt" takes for it.
	Adopt  map[string]string
	Update UpdatePolicy
	// OnCreate names the inputs whose change reaches new nodes only, sorted.
	OnCreate []string
	// MaxSurge and MaxUnavailable are how far a rollout of workers may go above
	// and below Replicas. They are never both 0.
	MaxSurge       int
	MaxUnavailable int
	// Repair is nil unless unready workers are to be replaced.
	Repair *Repair
	Ready  Readiness
	// Asset names the config that the nodes boot from, if planctl runs the installer that writes it. Then
	// the machine has no Ignition.
	Asset string
	// Until says when bootstrap ends. Other roles leave it empty.
	Until BootstrapEnd
	// Labels and Taints go on the set's Kubernetes Nodes.
	Labels  map[string]string
	Taints  []Taint
	Machine Machine
	// Minimum is the least size of its nodes. It is nil but for ctlplanes, and for those that are meant to be smaller.
	Minimum *Minimum
	// SecurityGroups names groups that exist. With Rules they come on top of the role's group.
	SecurityGroups []string
	Rules          []Rule
	Floating       FloatingIPs
}

// Bounds are the least and the most nodes of a set.
type Bounds struct{ Min, Max int }

func (b Bounds) String() string { return fmt.Sprintf("%d to %d", b.Min, b.Max) }

// Fewest returns how many nodes the set begins with.
func (s *NodeSet) Fewest() int { return s.Fit(0) }

// Fit returns the size nearest to n that the plan allows the set.
func (s *NodeSet) Fit(n int) int {
	if s.Autoscale == nil {
		return s.Replicas
	}
	return min(max(n, s.Autoscale.Min), s.Autoscale.Max)
}

// An UpdatePolicy says what a changed machine does to the nodes that exist.
type UpdatePolicy string

// The update policies.
const (
	UpdateApproved UpdatePolicy = "approved"
	UpdateRolling  UpdatePolicy = "rolling"
	UpdateOnCreate UpdatePolicy = "onCreate"
)

// Repair says when a worker that stays unready is replaced.
type Repair struct {
	After time.Duration
	// MaxUnready is the most unready nodes with which repair goes on. 0 asks for the default.
	MaxUnready int
}

// A BootstrapEnd is the signal that bootstrap has done its work.
type BootstrapEnd string

// The signals.
const (
	UntilKubernetes BootstrapEnd = "kubernetes"
	UntilReady      BootstrapEnd = "ready"
	UntilManual     BootstrapEnd = "manual"
)

// A Check is a way to tell that a node is ready.
type Check string

// The checks.
const (
	CheckRunning    Check = "running"
	CheckTCP        Check = "tcp"
	CheckHTTP       Check = "http"
	CheckKubernetes Check = "kubernetes"
	CheckEtcd       Check = "etcd"
)

// Readiness says when a set's nodes count as ready.
type Readiness struct {
	Check Check
	// Stated is false when "running" is only the default, which proves too little for a rollout.
	Stated bool
	// Timeout is how long a new node may take to become ready.
	Timeout time.Duration
	// Probe is set for the tcp and http checks.
	Probe Probe
}

// A Probe is a connection that planctl makes to a node.
type Probe struct {
	Port int
	// Floating probes the node's floating address instead of its fixed one.
	Floating bool
	// The rest is for the http check, which passes on a 2xx status.
	Path     string
	HTTPS    bool
	Insecure bool
}
