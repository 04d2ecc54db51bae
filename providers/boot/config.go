package boot

import (
	"errors"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Config is what a node's boot data will say. It is plain data, cheap to make, and prints no content.
type Config struct {
	format   schema.BootFormat
	hostName string
	// caFile is where the node's own programs look for the CA of a Remote, if they do.
	caFile string
	// base is the user's own config, if any. All else is added to it.
	base    *schema.File
	sshKeys []string
	// Of two files with one path, or two units with one name, the later wins.
	files []schema.NodeFile
	units []schema.Unit
	// member is nil but for a voter of a plain etcd.
	member *etcdMember
}

// plannedConfig returns the config of a node as its plan gives it, with nothing generated.
func plannedConfig(node providers.Intent) Config {
	machine := node.Set.Machine
	config := Config{
		format: schema.BootIgnition, hostName: node.Name,
		base: machine.Ignition, sshKeys: machine.SSHKeys, files: machine.Files, units: machine.Units,
	}
	switch {
	case node.Assets != nil:
		config.base = node.Assets.Ignition
	case node.Set.Asset == schema.AssetBootstrap:
		config.base = bootstrapStandIn()
	case machine.Boot == schema.BootCloudInit:
		config.format, config.base = machine.Boot, machine.CloudInit
	}
	return config
}

// with adds generated files and units. The plan's own win over them, and no hash covers them.
func (c Config) with(files []schema.NodeFile, units []schema.Unit) Config {
	c.files, c.units = slices.Concat(files, c.files), slices.Concat(units, c.units)
	return c
}

func generatedFile(path string, mode int, content string) schema.NodeFile {
	return schema.NodeFile{Path: path, Mode: mode, Content: schema.NewFile(path, []byte(content))}
}

func generatedService(name, content string) schema.Unit {
	return schema.Unit{Name: name, Enabled: new(true), Content: schema.NewFile(name, []byte(content))}
}

// Render returns the node's boot data. needs are those of its Create. An error holds no secret.
func (c Config) Render(needs providers.Needs) (Data, error) {
	if c.format == "" {
		return Data{}, errors.New("the node had a VM when this was planned, and so has no boot data")
	}
	addresses, err := c.member.addresses(needs)
	if err != nil {
		return Data{}, err
	}
	return c.encode(addresses)
}

// Sample returns boot data that is at least as large as Render's, before any address is known.
// It is for trying a delivery out, and no node can use it.
func (c Config) Sample() (Data, error) { return c.encode(c.member.placeholders()) }

func (c Config) encode(addresses peerAddresses) (Data, error) {
	encoded, err := encoders[c.format].encode(c.withMemberFile(addresses))
	return Data{c.format, encoded}, err
}

// Pointer returns small boot data that makes the node fetch its real data, which the caller has
// stored at a remote place. An error ends a sentence about the real data.
func (c Config) Pointer(target Data, at Remote) (Data, error) {
	own := Config{hostName: c.hostName}
	if c.caFile != "" && len(at.CA) > 0 {
		own.files = []schema.NodeFile{generatedFile(c.caFile, 0o644, string(at.CA))}
	}
	encoded, err := encoders[target.Format].pointer(own, target.Bytes, at)
	return Data{target.Format, encoded}, err
}

// A Status says whether a node can be created with its config.
type Status struct {
	// Blocked and Fault are for the fields of providers.Resource.
	Blocked, Fault string
	// Size is that of the boot data, if it can be encoded.
	Size int
}

// Check tells whether what the plan gives a node would make boot data. That is costly, so let one
// node stand for its set.
func Check(node providers.Intent, now time.Time) Status { return plannedConfig(node).check(now) }

// CheckWithJoin is Check with all that a node's Join adds, if it has one.
func CheckWithJoin(cluster *schema.Cluster, node providers.Intent, now time.Time) Status {
	if node.Join == nil {
		return Check(node, now)
	}
	var vm providers.Resource
	_, size := NewBuilder(providers.Request{Cluster: cluster, Now: now}, Site{}).Prepare(&vm, node)
	return Status{Blocked: vm.Blocked, Fault: vm.Fault, Size: size}
}

func (c Config) check(now time.Time) Status {
	if why := c.unavailable(); why != "" {
		return Status{Blocked: why}
	}
	return encoders[c.format].check(c.withMemberFile(c.member.placeholders()), now)
}

// Unavailable says why a file that a set's boot data needs has no content, if one has none.
func Unavailable(cluster *schema.Cluster, set *schema.NodeSet) string {
	config := plannedConfig(providers.Intent{Set: set})
	if kubeadm := cluster.Kubeadm; kubeadm != nil && set.Role.Joins() {
		config = config.with(append(kubeadmNode{cluster: cluster, set: set}.patches(), schema.NodeFile{Content: kubeadm.Config}), nil)
	}
	return config.unavailable()
}

func (c Config) unavailable() string {
	files := []*schema.File{c.base}
	for _, file := range c.files {
		files = append(files, file.Content)
	}
	for _, unit := range c.units {
		files = append(files, unit.Content)
	}
	for _, file := range files {
		if file != nil && file.Unavailable != "" {
			return file.Unavailable
		}
	}
	return ""
}
