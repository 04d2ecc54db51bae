package importer

// A planFile is one file of plans. Fill it, giving each set its whole machine, and call print.
//
// The types here hold only the fields that something writes: add one with its name in a cue
// tag. Fields are exported for reflection, and a zero one is left out.
type planFile struct {
	Fleet     fleetSpec      `cue:"fleet"`
	Sites     []siteSpec     `cue:"site"`
	Templates []templateSpec `cue:"template"`
	Clusters  []clusterSpec  `cue:"cluster"`

	// Comments go above the fields with these paths, such as "cluster.edge.machine.image".
	// One on a field that is left out goes above the nearest struct around it.
	Comments map[string]string
}

// fleetSpec is the fleet's settings.
type fleetSpec struct {
	Name string `cue:"name"`
}

// A siteSpec has one provider.
type siteSpec struct {
	Name      string                 `cue:"(label)"`
	OpenStack *openStackSpec         `cue:"openstack"`
	Libvirt   *libvirtSpec           `cue:"libvirt"`
	CAPI      *capiSpec              `cue:"capi"`
	Classes   map[string]machineSpec `cue:"classes"`
}

// openStackSpec is a project.
type openStackSpec struct {
	Cloud           string `cue:"cloud"`
	Region          string `cue:"region"`
	ExternalNetwork string `cue:"externalNetwork"`
}

// libvirtSpec is a hypervisor.
type libvirtSpec struct {
	URI  string `cue:"uri"`
	Pool string `cue:"pool"`
}

// capiSpec is a Cluster API management cluster.
type capiSpec struct {
	Cloud               string      `cue:"cloud"`
	Kubeconfig          string      `cue:"kubeconfig"`
	NamespacePrefix     string      `cue:"namespacePrefix"`
	Chart               chartSpec   `cue:"chart"`
	MinimumFlavor       machineSpec `cue:"minimumFlavor"`
	CredentialInterface string      `cue:"credentialInterface"`
}

// A chartSpec is a Helm chart.
type chartSpec struct {
	Repository string `cue:"repository"`
	Name       string `cue:"name"`
	Version    string `cue:"version"`
	Path       string `cue:"path"`
}

// accessSpec says who may connect. A nil list admits anybody, and an empty one nobody.
type accessSpec struct {
	API     []string `cue:"api"`
	Ingress []string `cue:"ingress"`
}

// storageSpec describes the storage classes.
type storageSpec struct {
	DefaultVolumeType    string   `cue:"defaultVolumeType"`
	ReclaimPolicy        string   `cue:"reclaimPolicy"`
	AllowVolumeExpansion *bool    `cue:"allowVolumeExpansion"`
	VolumeBindingMode    string   `cue:"volumeBindingMode"`
	FSType               string   `cue:"fsType"`
	Zone                 string   `cue:"zone"`
	AllowedTopologies    []string `cue:"allowedTopologies"`
}

// A clusterSpec is a cluster, or the defaults that a template gives one.
type clusterSpec struct {
	Name         string           `cue:"(label)"`
	Site         string           `cue:"site"`
	Template     string           `cue:"template"`
	Parameters   map[string]any   `cue:"parameters"`
	Paused       bool             `cue:"paused"`
	Fencing      bool             `cue:"fencing"`
	Undersized   bool             `cue:"undersized"`
	Machine      machineSpec      `cue:"machine"`
	Network      networkSpec      `cue:"network"`
	Firewall     *bool            `cue:"firewall"`
	LoadBalancer loadBalancerSpec `cue:"loadBalancer"`
	Access       accessSpec       `cue:"access"`
	Storage      storageSpec      `cue:"storage"`
	Sets         []setSpec        `cue:"nodes"`
	OpenShift    openShiftSpec    `cue:"openshift"`
}

// A setSpec is a node set. Role is for one that is not named after its role.
type setSpec struct {
	Name     string      `cue:"(label)"`
	Role     string      `cue:"role"`
	Replicas *int        `cue:"replicas"`
	Ingress  *bool       `cue:"ingress"`
	Machine  machineSpec `cue:"(inline)"`
	// FloatingIP is true, or a list of addresses.
	FloatingIP any               `cue:"floatingIP"`
	Retire     []string          `cue:"retire"`
	Adopt      map[string]string `cue:"adopt"`
}

// A machineSpec is the VM of each node in a set.
type machineSpec struct {
	Image          string       `cue:"image"`
	Class          string       `cue:"class"`
	Flavor         string       `cue:"flavor"`
	CPUs           int          `cue:"cpus"`
	MemoryMiB      int          `cue:"memoryMiB"`
	DiskGiB        int          `cue:"diskGiB"`
	RootVolume     volumeSpec   `cue:"rootVolume"`
	Disks          []volumeSpec `cue:"disks"`
	Zones          []string     `cue:"zones"`
	ServerGroup    string       `cue:"serverGroup"`
	Networks       []string     `cue:"networks"`
	SecurityGroups []string     `cue:"securityGroups"`
	Autostart      *bool        `cue:"autostart"`
	UEFI           bool         `cue:"uefi"`
	SSHKeys        []textSpec   `cue:"sshKeys"`
	Files          []fileSpec   `cue:"files"`
	Units          []fileSpec   `cue:"units"`
}

// A volumeSpec is a root volume or a further disk.
type volumeSpec struct {
	SizeGiB int      `cue:"sizeGiB"`
	Type    string   `cue:"type"`
	Types   []string `cue:"types"`
	Zone    string   `cue:"zone"`
	Zones   []string `cue:"zones"`
}

// A fileSpec is a file on a node, with a Path, or a unit, with a Name.
type fileSpec struct {
	Path   string `cue:"path"`
	Name   string `cue:"name"`
	Mode   string `cue:"mode"`
	Source string `cue:"source"`
}

// networkSpec is the machine network.
type networkSpec struct {
	Existing   string    `cue:"existing"`
	Subnet     oneOrMore `cue:"subnet"`
	CIDR       string    `cue:"cidr"`
	CIDR6      string    `cue:"cidr6"`
	DNSServers []string  `cue:"dnsServers"`
	Router     *bool     `cue:"router"`
}

// oneOrMore is a list that is printed as its item if it has just one.
type oneOrMore []string

// loadBalancerSpec is the endpoint of the API and of ingress.
type loadBalancerSpec struct {
	Kind              string        `cue:"kind"`
	APIAddress        string        `cue:"apiAddress"`
	IngressAddress    string        `cue:"ingressAddress"`
	APIFloatingIP     *floatingSpec `cue:"apiFloatingIP"`
	IngressFloatingIP *floatingSpec `cue:"ingressFloatingIP"`
}

// A floatingSpec is the address of a floating IP. An empty one is printed as false.
type floatingSpec string

// openShiftSpec is what an install-config.yaml needs besides the machines.
type openShiftSpec struct {
	Version     string         `cue:"version"`
	BaseDomain  string         `cue:"baseDomain"`
	PullSecret  textSpec       `cue:"pullSecret"`
	TrustBundle string         `cue:"trustBundle"`
	Platform    string         `cue:"platform"`
	Fencing     []bmcSpec      `cue:"fencing"`
	Extra       map[string]any `cue:"extra"`
	ExtraFiles  []string       `cue:"extraFiles"`
}

// A bmcSpec is how one node is fenced.
type bmcSpec struct {
	Address  string `cue:"address"`
	Username string `cue:"username"`
	Password string `cue:"password"`
	Insecure bool   `cue:"insecure"`
}

// A templateSpec is a template for clusters.
type templateSpec struct {
	Name        string          `cue:"(label)"`
	Title       string          `cue:"title"`
	Description string          `cue:"description"`
	Parameters  []parameterSpec `cue:"parameters"`
	Allowed     allowedSpec     `cue:"allowed"`
	Cluster     clusterSpec     `cue:"cluster"`
}

// A parameterSpec is a value that a template takes.
type parameterSpec struct {
	Name        string `cue:"(label)"`
	Description string `cue:"description"`
	Type        string `cue:"type"`
	Required    bool   `cue:"required"`
	Secret      bool   `cue:"secret"`
	Choices     []any  `cue:"choices"`
	Default     any    `cue:"default"`
}

// allowedSpec is what a template lets a cluster choose.
type allowedSpec struct {
	Classes []string `cue:"classes"`
}

// A textSpec is a string or, in a template, the value of the named parameter.
type textSpec struct{ Literal, Parameter string }
