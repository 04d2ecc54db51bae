package load

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

var bootRefusals = []refusal{
	{"boot cloudInit", "the chart boots nodes with kubeadm; use kubeadmConfigSpec in values"},
	{"configDrive", "the chart writes the machine templates; use values"},
}

// decodeBoot reads the format of a set's boot data, and the user's own config in that format.
// An input is Undeclared where it states the default, so that spelling that out replaces no node.
func decodeBoot(p *setPlan) {
	if site := p.parent.site; site != nil && site.CAPI != nil {
		refuse(bootRefusals, p.inherit)
		decodeIgnition(p)
		return
	}
	format, cause := p.bootFormat()
	boot, cloudInit := schema.Undeclared, schema.Undeclared
	if format == schema.BootCloudInit {
		p.set.Machine.Boot, boot = format, string(format)
		p.refuseOtherConfig("ignition", format, cause)
		p.refuseAssets(cause)
		p.addInput(schema.Input{Field: "ignition", Value: schema.Undeclared})
		cloudInit = decodeCloudInit(p)
	} else {
		p.refuseOtherConfig("cloudInit", format, cause)
		decodeIgnition(p)
	}
	p.addInput(schema.Input{Field: "boot", Value: boot})
	p.addInput(schema.Input{Field: "cloudInit", Value: cloudInit})
	decodeConfigDrive(p)
}

// bootFormat returns the set's format, and the field that decides it. That is nil where none does.
func (p *setPlan) bootFormat() (schema.BootFormat, *fields.Field) {
	if boot := p.inherit("boot"); boot != nil {
		return schema.BootFormat(boot.Text()), boot
	}
	if own := p.inherit("cloudInit"); own != nil {
		return schema.BootCloudInit, own
	}
	if own := p.inherit("ignition"); own != nil && p.set.Proxy {
		return schema.BootIgnition, own
	}
	if kubeadm := p.parent.field.Get("kubeadm"); kubeadm.Stated() {
		return schema.BootCloudInit, kubeadm
	}
	// An lb node inherits no config, but its image reads what it reads on any other node.
	for _, other := range p.parent.sets {
		if p.set.Proxy && !other.set.Proxy && p.sharesImage(other) {
			return other.bootFormat()
		}
	}
	if shared := p.parent.field.Get("machine").Get("cloudInit"); shared.Stated() {
		return schema.BootCloudInit, shared
	}
	return schema.BootIgnition, nil
}

func (p *setPlan) sharesImage(other *setPlan) bool {
	return p.hasImage() && other.hasImage() && p.inherit("image").Text() == other.inherit("image").Text()
}

// refuseOtherConfig reports a config that the set's image would ignore. A set that chooses its
// own format only leaves the cluster's config to the other sets.
func (p *setPlan) refuseOtherConfig(name string, format schema.BootFormat, cause *fields.Field) {
	config := p.inherit(name)
	if config == nil || cause == nil || !cause.WellFormed() || slices.Contains(p.field.Items(), cause) && config != p.field.Get(name) {
		return
	}
	remedy := "remove one of the two"
	if format == schema.BootCloudInit && cause != p.field.Get("cloudInit") && cause != p.field.Get("boot") {
		remedy = `state boot: "ignition" beside it for an image that reads Ignition, or use cloudInit`
	}
	config.Errorf("would be ignored, as %s; %s", bootsBy(format, cause), remedy)
}

func (p *setPlan) refuseAssets(cause *fields.Field) {
	assets := p.parent.field.Get("assets")
	switch {
	case roleAssets[p.set.Role] == "":
	case p.parent.field.Get("kubeadm").Stated(): // Its rules refuse both whatever the format.
	case p.parent.cluster.InstallsOpenShift():
		cause.Errorf("makes the nodes boot with cloud-init, and with openshift.install they boot with the installer's Ignition configs; remove it, and use files and units")
	case assets.Stated():
		assets.Errorf("holds Ignition configs, and %s; remove one of the two", bootsBy(schema.BootCloudInit, cause))
	}
}

func bootsBy(format schema.BootFormat, cause *fields.Field) string {
	return fmt.Sprintf("%s makes the nodes boot with %s", cause.Path(), format)
}

func decodeConfigDrive(p *setPlan) {
	input := schema.Input{Field: "configDrive", Value: schema.Undeclared}
	switch field, site := p.inherit("configDrive"), p.parent.site; {
	case field == nil || !field.Bool():
	case site != nil && site.OpenStack == nil:
		field.Warnf("has no effect on libvirt, which has no metadata service to replace")
	default:
		p.set.Machine.ConfigDrive, input.Value = true, "true"
	}
	p.addInput(input)
}
