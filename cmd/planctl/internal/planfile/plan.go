// Package planfile prints a plan that a program has put together, as a person would write it.
//
// Fill a Plan, giving each set its whole machine, and call Format. The types hold only the
// fields that some program writes: add one with its name in a cue tag. A zero field is left out.
package planfile

// A Plan is one file.
type Plan struct {
	Fleet     Fleet      `cue:"fleet"`
	Sites     []Site     `cue:"site"`
	Templates []Template `cue:"template"`
	Clusters  []Cluster  `cue:"cluster"`

	// Comments go above the fields with these paths, such as "cluster.edge.machine.image".
	// One on a field that is left out goes above the nearest struct around it.
	Comments map[string]string
}

// Fleet is the fleet's settings.
type Fleet struct {
	Name string `cue:"name"`
}

// A Site has one provider.
type Site struct {
	Name      string             `cue:"(label)"`
	OpenStack *OpenStack         `cue:"openstack"`
	Libvirt   *Libvirt           `cue:"libvirt"`
	CAPI      *CAPI              `cue:"capi"`
	Classes   map[string]Machine `cue:"classes"`
}

// OpenStack is a project.
type OpenStack struct {
	Cloud           string `cue:"cloud"`
	Region          string `cue:"region"`
	ExternalNetwork string `cue:"externalNetwork"`
}

// Libvirt is a hypervisor.
type Libvirt struct {
	URI  string `cue:"uri"`
	Pool string `cue:"pool"`
}

// CAPI is a Cluster API management cluster.
type CAPI struct {
	Cloud               string  `cue:"cloud"`
	Kubeconfig          string  `cue:"kubeconfig"`
	NamespacePrefix     string  `cue:"namespacePrefix"`
	Chart               Chart   `cue:"chart"`
	MinimumFlavor       Machine `cue:"minimumFlavor"`
	CredentialInterface string  `cue:"credentialInterface"`
}

// A Chart is a Helm chart.
type Chart struct {
	Repository string `cue:"repository"`
	Name       string `cue:"name"`
	Version    string `cue:"version"`
	Path       string `cue:"path"`
}

// Access says who may connect.
type Access struct {
	API []string `cue:"api"`
}

// Storage describes the storage classes.
type Storage struct {
	DefaultVolumeType    string   `cue:"defaultVolumeType"`
	ReclaimPolicy        string   `cue:"reclaimPolicy"`
	AllowVolumeExpansion *bool    `cue:"allowVolumeExpansion"`
	VolumeBindingMode    string   `cue:"volumeBindingMode"`
	FSType               string   `cue:"fsType"`
	Zone                 string   `cue:"zone"`
	AllowedTopologies    []string `cue:"allowedTopologies"`
}

// A Cluster is a cluster, or the defaults that a template gives one.
type Cluster struct {
	Name         string         `cue:"(label)"`
	Site         string         `cue:"site"`
	Template     string         `cue:"template"`
	Parameters   map[string]any `cue:"parameters"`
	Paused       bool           `cue:"paused"`
	Fencing      bool           `cue:"fencing"`
	Machine      Machine        `cue:"machine"`
	Network      Network        `cue:"network"`
	Firewall     *bool          `cue:"firewall"`
	LoadBalancer LoadBalancer   `cue:"loadBalancer"`
	Access       Access         `cue:"access"`
	Storage      Storage        `cue:"storage"`
	Sets         []Set          `cue:"nodes"`
	OpenShift    OpenShift      `cue:"openshift"`
}

// A Set is a node set. Role is for one that is not named after its role.
type Set struct {
	Name     string  `cue:"(label)"`
	Role     string  `cue:"role"`
	Replicas *int    `cue:"replicas"`
	Machine  Machine `cue:"(inline)"`
	// FloatingIP is true, or a list of addresses.
	FloatingIP any               `cue:"floatingIP"`
	Retire     []string          `cue:"retire"`
	Adopt      map[string]string `cue:"adopt"`
}

// A Machine is the VM of each node in a set.
type Machine struct {
	Image          string   `cue:"image"`
	Class          string   `cue:"class"`
	Flavor         string   `cue:"flavor"`
	CPUs           int      `cue:"cpus"`
	MemoryMiB      int      `cue:"memoryMiB"`
	DiskGiB        int      `cue:"diskGiB"`
	RootVolume     Volume   `cue:"rootVolume"`
	Disks          []Volume `cue:"disks"`
	Zones          []string `cue:"zones"`
	ServerGroup    string   `cue:"serverGroup"`
	Networks       []string `cue:"networks"`
	SecurityGroups []string `cue:"securityGroups"`
	Autostart      *bool    `cue:"autostart"`
	UEFI           bool     `cue:"uefi"`
	SSHKeys        []Text   `cue:"sshKeys"`
	Files          []File   `cue:"files"`
	Units          []File   `cue:"units"`
}

// A Volume is a root volume or a further disk.
type Volume struct {
	SizeGiB int      `cue:"sizeGiB"`
	Type    string   `cue:"type"`
	Types   []string `cue:"types"`
	Zone    string   `cue:"zone"`
	Zones   []string `cue:"zones"`
}

// A File is a file on a node, with a Path, or a unit, with a Name.
type File struct {
	Path   string `cue:"path"`
	Name   string `cue:"name"`
	Mode   string `cue:"mode"`
	Source string `cue:"source"`
}

// Network is the machine network.
type Network struct {
	Existing   string   `cue:"existing"`
	CIDR       string   `cue:"cidr"`
	CIDR6      string   `cue:"cidr6"`
	DNSServers []string `cue:"dnsServers"`
}

// LoadBalancer is the endpoint of the API and of ingress.
type LoadBalancer struct {
	Kind           string `cue:"kind"`
	APIAddress     string `cue:"apiAddress"`
	IngressAddress string `cue:"ingressAddress"`
	// APIFloatingIP is an address, or false.
	APIFloatingIP     any    `cue:"apiFloatingIP"`
	IngressFloatingIP string `cue:"ingressFloatingIP"`
}

// OpenShift is what an install-config.yaml needs besides the machines.
type OpenShift struct {
	Version     string         `cue:"version"`
	BaseDomain  string         `cue:"baseDomain"`
	PullSecret  Text           `cue:"pullSecret"`
	TrustBundle string         `cue:"trustBundle"`
	Platform    string         `cue:"platform"`
	Fencing     []BMC          `cue:"fencing"`
	Extra       map[string]any `cue:"extra"`
	ExtraFiles  []string       `cue:"extraFiles"`
}

// A BMC is how one node is fenced.
type BMC struct {
	Address  string `cue:"address"`
	Username string `cue:"username"`
	Password string `cue:"password"`
	Insecure bool   `cue:"insecure"`
}

// A Template is a template for clusters.
type Template struct {
	Name        string      `cue:"(label)"`
	Title       string      `cue:"title"`
	Description string      `cue:"description"`
	Parameters  []Parameter `cue:"parameters"`
	Allowed     Allowed     `cue:"allowed"`
	Cluster     Cluster     `cue:"cluster"`
}

// A Parameter is a value that a template takes.
type Parameter struct {
	Name        string `cue:"(label)"`
	Description string `cue:"description"`
	Type        string `cue:"type"`
	Required    bool   `cue:"required"`
	Secret      bool   `cue:"secret"`
	Choices     []any  `cue:"choices"`
	Default     any    `cue:"default"`
}

// Allowed is what a template lets a cluster choose.
type Allowed struct {
	Classes []string `cue:"classes"`
}

// A Text is a string or, in a template, the value of the named parameter.
type Text struct{ Literal, Parameter string }
