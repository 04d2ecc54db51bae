package load

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// The size of an arbiter whose own set states none.
const (
	arbiterCPUs      = 2
	arbiterMemoryMiB = 8192
	// kubeadm's control plane needs far less than OpenShift's.
	kubeadmArbiterMemoryMiB = 4096
)

// The size of an lb node that neither states nor inherits one, as under a template.
const (
	proxyCPUs      = 2
	proxyMemoryMiB = 4096
)

// A machineField is a field of #Machine. Its decode is called with the field that
// the set states or inherits, if any. It fills the set's Machine, and returns the
// Input's value, made with shown or hashed.
type machineField struct {
	name   string
	decode func(p *setPlan, field *fields.Field) string
}

func decodeMachine(p *setPlan) {
	machine := &p.set.Machine
	for _, known := range machineFields {
		input := schema.Input{Field: known.name, Value: schema.Undeclared}
		if field := p.inherit(known.name); field != nil {
			input.Value = known.decode(p, field)
		}
		p.addInput(input)
	}
	if p.set.Role == schema.RoleArbiter && machine.Flavor == "" {
		if machine.CPUs == 0 {
			machine.CPUs = arbiterCPUs
		}
		if machine.MemoryMiB == 0 && p.parent.cluster.Kubeadm != nil {
			machine.MemoryMiB = kubeadmArbiterMemoryMiB
		} else if machine.MemoryMiB == 0 {
			machine.MemoryMiB = arbiterMemoryMiB
		}
	}
	if p.set.Proxy && !p.hasSize() {
		machine.CPUs, machine.MemoryMiB = proxyCPUs, proxyMemoryMiB
	}
	if p.parent.mustBeComplete() {
		checkMachine(p)
	}
}

// unknown is the value of an input whose file is unavailable.
const unknown = ""

// addInput leaves out an input that is unknown, so that it is no difference.
func (p *setPlan) addInput(input schema.Input) {
	if input.Value != unknown {
		p.set.Machine.Inputs = append(p.set.Machine.Inputs, input)
	}
}

// inherit returns the machine field that applies to the set, or nil.
func (p *setPlan) inherit(name string) *fields.Field {
	layers := []*fields.Field{p.field, p.parent.field.Get("machine")}
	isConfig := name == "ignition" || name == "cloudInit"
	if p.set.Role == schema.RoleBootstrap && !isConfig {
		layers = slices.Insert(layers, 1, p.parent.field.Get("nodes").Get("ctlplane"))
	}
	if p.set.Role == schema.RoleArbiter && (name == "flavor" || name == "cpus" || name == "memoryMiB") {
		layers = layers[:1]
	}
	// The cluster's config would make the lb node join the cluster.
	if p.set.Proxy && isConfig {
		layers = layers[:1]
	}
	for _, layer := range layers {
		if field := layer.Get(name); field.Stated() {
			return field
		}
		// A flavor would win over the sizes, so it is not inherited past them.
		if name == "flavor" && (layer.Get("cpus").Stated() || layer.Get("memoryMiB").Stated() || layer.Get("diskGiB").Stated()) {
			return nil
		}
	}
	return nil
}

func (p *setPlan) hasSize() bool {
	return p.inherit("class") != nil || p.inherit("flavor") != nil || p.inherit("cpus") != nil || p.inherit("memoryMiB") != nil
}

func (p *setPlan) hasImage() bool { return p.inherit("image") != nil }

// missing blames the set if another has what it lacks. Otherwise it blames the cluster's
// machine, so that all sets give the same message, which is shown once.
func (p *setPlan) missing(name, what string, has func(*setPlan) bool) {
	if slices.ContainsFunc(p.parent.sets, has) {
		p.field.Get(name).Errorf("is missing; state %s here or in the cluster's machine", what)
	} else {
		p.parent.field.Get("machine").Get(name).Errorf("is missing; state %s here or in every set", what)
	}
}

func checkMachine(p *setPlan) {
	if !p.hasImage() {
		p.missing("image", "it", (*setPlan).hasImage)
	}
	switch disk := p.inherit("diskGiB"); {
	case p.set.Role == schema.RoleArbiter || p.set.Proxy || p.hasSize():
	case disk != nil:
		disk.Errorf("is a size, and sizes replace an inherited flavor; state cpus and memoryMiB or a flavor beside it, or use rootVolume")
	default:
		p.missing("flavor", "a flavor, or cpus and memoryMiB,", (*setPlan).hasSize)
	}
}

// plainInput matches what is safe to show. A URL is not, as it may hold a token.
var plainInput = regexp.MustCompile(`^[\w .,+=/-]{1,100}$`)

// shown returns an Input's value for canonical text that is public.
func (p *setPlan) shown(text string) string {
	if plainInput.MatchString(text) {
		return text
	}
	return p.hashed(text)
}

// hashed returns an Input's value for canonical text that is long or secret. The
// salt keeps equal secrets in two clusters from being recognised.
func (p *setPlan) hashed(text string) string {
	sum := sha256.Sum256([]byte(p.parent.dir.fleet.Name + "\x00" + p.parent.cluster.Name + "\x00" + text))
	return fmt.Sprintf("%s%x", schema.HashPrefix, sum[:8])
}

// privateURL matches a URL with a login, a query or a digest. A plainer one may be the name of a cloud's image.
var privateURL = regexp.MustCompile(`(?i)^https?://.*[@?#]`)

func decodeImage(p *setPlan, field *fields.Field) string {
	p.set.Machine.Image = field.Text()
	if site := p.parent.site; site != nil && site.Libvirt == nil && privateURL.MatchString(field.Text()) {
		field.Errorf("is a URL, which only a libvirt site downloads; upload the image, and write its name")
	}
	return p.shown(field.Text())
}

func decodeFlavor(p *setPlan, field *fields.Field) string {
	p.set.Machine.Flavor = field.Text()
	return p.shown(field.Text())
}

func decodeCPUs(p *setPlan, field *fields.Field) string {
	p.set.Machine.CPUs = field.Int()
	return strconv.Itoa(field.Int())
}

func decodeMemory(p *setPlan, field *fields.Field) string {
	p.set.Machine.MemoryMiB = field.Int()
	return strconv.Itoa(field.Int())
}

func decodeDisk(p *setPlan, field *fields.Field) string {
	p.set.Machine.DiskGiB = field.Int()
	return strconv.Itoa(field.Int())
}
