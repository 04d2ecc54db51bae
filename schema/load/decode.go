package load

import (
	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A topic of the plan is a pair of files. plan_TOPIC.cue adds its fields, their
// limits and their defaults to the schema's definitions. plan_TOPIC.go copies
// them into the resolved types and checks the rules that span fields. A line in
// one of these lists plugs it in, and the lists run in order.

var siteTopics = []func(*fields.Field, *schema.Site){
	decodeOpenStack,
	decodeLibvirt,
	checkClasses,
}

// clusterTopics run before the sets are decoded.
var clusterTopics = []func(*clusterPlan){
	decodeNetwork,
	decodeKubeadm,
	decodeInstall,
	decodeAssets,
	decodeKubernetes,
	decodePostInstall,
	decodeStorage,
	decodeEtcd,
	decodeBackup,
	decodeRestore,
	decodeFirewall,
	decodeLoadBalancer,
	decodeDNS,
	decodeSleep,
	decodeGuards,
	decodeWindows,
	decodeStage,
	decodeClusterLabels,
	decodeChartValues,
}

var setTopics = []func(*setPlan){
	decodeMachine,
	decodeBoot,
	decodeSetFirewall,
	decodeIngress,
	decodeFloatingIPs,
	checkVolumeLists,
	addProxyInputs,
	decodeKubernetesVersion,
	hashMachinePublicly,
	decodeReadiness,
	decodeBootstrap,
	decodeRollout,
	decodeOnCreate,
	decodeRetire,
	decodeAdopt,
	decodePlacement,
	decodeLibvirtMachine,
	decodeLabels,
	decodeTaints,
	checkNodeNameLength,
}

// clusterRules run last, and not for a cluster that is absent.
var clusterRules = []func(*clusterPlan){
	checkNodeCount,
	checkTemplateCounts,
	checkAutoscale,
	checkCAPI,
	completeKubeadm,
	checkVoters,
	checkEtcd,
	checkBootstrapEnd,
	checkNetworkSize,
	checkAddresses,
	decodeOpenShift,
	checkEndpoint,
	checkIngress,
	checkLostSite,
	warnOfIgnored,
	checkLibvirt,
	checkMinimum,
	checkIgnitionSize,
}

// machineFields are inherited by the sets, and each gives one Input.
var machineFields = []machineField{
	{"image", decodeImage},
	{"flavor", decodeFlavor},
	{"cpus", decodeCPUs},
	{"memoryMiB", decodeMemory},
	{"diskGiB", decodeDisk},
	{"rootVolume", decodeRootVolume},
	{"networks", decodeNetworks},
	{"disks", decodeDisks},
	{"zones", decodeZones},
	{"serverGroup", decodeServerGroup},
	{"sshKeys", decodeSSHKeys},
	{"files", decodeFiles},
	{"units", decodeUnits},
}

// A dirPlan is a directory that is being decoded.
type dirPlan struct {
	job   job
	root  *fields.Field
	fleet *schema.Fleet
	sites map[string]*schema.Site
	// nodes counts those of the clusters so far.
	nodes int
	// repository and secrets note what is read through them. secrets is nil without a secrets folder.
	repository, secrets *repo.View
	key                 ageKey
	library
}

// A clusterPlan is a cluster that is being decoded.
type clusterPlan struct {
	dir     *dirPlan
	field   *fields.Field
	cluster *schema.Cluster
	// site is nil when the plan names one that does not exist.
	site *schema.Site
	// can is what the site can do.
	can  schema.Capabilities
	sets []*setPlan
	// assets is nil unless the plan names such a folder.
	assets *reference
	// manifestHashes has the public hash of each entry of postInstall and of openshift.manifests.
	manifestHashes []string
	kubeadmFiles
}

// A setPlan is a node set that is being decoded.
type setPlan struct {
	parent *clusterPlan
	field  *fields.Field
	set    *schema.NodeSet
	// ignition names the set's config, and inlineOnly is that config if no pointer can fetch it.
	ignition   *fields.Field
	inlineOnly *ignition.Config
}
