package schema

import (
	"github.com/planctl/planctl/schema/internal/fields"
)

// A topic of the plan is a pair of files. plan_TOPIC.cue adds its fields, their
// limits and their defaults to the schema's definitions. plan_TOPIC.go copies
// them into the resolved types and checks the rules that span fields. A line in
// one of these lists plugs it in, and the lists run in order.

var siteTopics = []func(*fields.Field, *Site){
	decodeOpenStack,
	decodeLibvirt,
}

// clusterTopics run before the sets are decoded.
var clusterTopics = []func(*clusterPlan){
	decodeNetwork,
	decodeGuards,
	decodeWindows,
}

var setTopics = []func(*setPlan){
	decodeMachine,
	decodeReadiness,
	decodeBootstrap,
	decodeRollout,
	decodeRetire,
	checkNodeNameLength,
}

// clusterRules run last, and not for a cluster that is absent.
var clusterRules = []func(*clusterPlan){
	checkVoters,
	checkNetworkSize,
}

// machineFields are inherited by the sets, and each gives one Input.
var machineFields = []machineField{
	{"image", decodeImage},
	{"flavor", decodeFlavor},
	{"cpus", decodeCPUs},
	{"memoryMiB", decodeMemory},
	{"diskGiB", decodeDisk},
	{"rootVolume", decodeRootVolume},
	{"sshKeys", decodeSSHKeys},
}

// A dirPlan is a directory that is being decoded.
type dirPlan struct {
	job     job
	root    *fields.Field
	fleet   *Fleet
	windows []Window
	sites   map[string]*Site
}

// A clusterPlan is a cluster that is being decoded.
type clusterPlan struct {
	dir     *dirPlan
	field   *fields.Field
	cluster *Cluster
	// site is nil when the plan names one that does not exist.
	site *Site
	sets []*setPlan
}

// A setPlan is a node set that is being decoded.
type setPlan struct {
	parent *clusterPlan
	field  *fields.Field
	set    *NodeSet
}
