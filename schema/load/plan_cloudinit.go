package load

import (
	"cmp"
	"slices"

	"github.com/planctl/planctl/internal/cloudinit"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// decodeCloudInit returns the value of the input cloudInit.
func decodeCloudInit(p *setPlan) string {
	if image := p.parent.at("loadBalancer.image"); p.set.Proxy && image.Stated() {
		image.Warnf("has no effect, as an lb node that boots with cloud-init runs its distribution's HAProxy")
	}
	field, value := p.inherit("cloudInit"), schema.Undeclared
	var source *cloudinit.Source
	if field != nil {
		value = unknown
		if source = p.readCloudInit(field); source != nil {
			value = p.hashed(source.Canonical())
		}
	}
	if p.parent.can.LimitsUserData {
		checkCloudInitSize(p, source)
	}
	return value
}

// readCloudInit returns nil if the file has no content, or a fault.
func (p *setPlan) readCloudInit(field *fields.Field) *cloudinit.Source {
	file := p.parent.file(field)
	p.set.Machine.CloudInit = file
	if file == nil {
		return nil
	}
	data, err := file.Bytes()
	if err != nil {
		return nil
	}
	source, err := cloudinit.Parse(data)
	if err != nil {
		p.parent.fileFault(field)("%s %v", file, err)
		return nil
	}
	if slices.Contains(source.Keys(), "hostname") {
		field.Warnf("%s states a hostname; each node gets its own name instead", file)
	}
	return source
}

// checkCloudInitSize reports user data that Nova refuses even before planctl adds its own files.
func checkCloudInitSize(p *setPlan, source *cloudinit.Source) {
	machine := p.set.Machine
	field := cmp.Or(p.inherit("cloudInit"), p.inherit("files"), p.inherit("units"))
	if field == nil {
		return
	}
	config := &cloudinit.UserData{Source: source, HostName: p.parent.cluster.NodeName(p.set, 0), SSHKeys: machine.SSHKeys}
	// A file that cannot be read could only add to the size, and any other fault is reported where it is.
	_ = schema.AddToConfig(config, machine.Files, machine.Units)
	data, _ := config.Bytes(schema.MaxInlineIgnition)
	if len(data) <= schema.MaxInlineIgnition {
		return
	}
	report := p.parent.fileFault(field)
	if p.set.Replicas == 0 || p.field.Get("adopt").Stated() {
		report = field.Warnf // No node may ever be made from it.
	}
	report("gives the nodes of %s user data that is too large for Nova (%d bytes when compressed, of %d); shorten cloudInit, files or units",
		p.set.Name, len(data), schema.MaxInlineIgnition)
}
