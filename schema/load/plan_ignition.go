package load

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// decodeIgnition is no machineField, as the config may come from the assets.
func decodeIgnition(p *setPlan) {
	machine, field := &p.set.Machine, p.inherit("ignition")
	switch name := roleAssets[p.set.Role]; {
	case name != "" && p.parent.cluster.InstallsOpenShift():
		p.set.Asset = name
		if field != nil {
			field.Errorf("would take the place of the config that the installer writes; remove it, and add to that one with files and units, or with a MachineConfig in openshift.manifests")
		}
	case field != nil:
		machine.Ignition = p.parent.file(field)
		if p.set.Role == schema.RoleBootstrap && path.Base(field.Text()) == schema.AssetBootstrap {
			p.parent.warnIfUnencrypted(field, machine.Ignition)
		}
	case name != "":
		field, machine.Ignition = p.parent.field.Get("assets"), p.parent.asset(name)
	}
	p.ignition = field
	p.addInput(schema.Input{Field: "ignition", Value: p.hashIgnition(field, machine.Ignition)})
}

func (p *setPlan) hashIgnition(field *fields.Field, file *schema.File) string {
	if file == nil {
		return schema.Undeclared
	}
	data, err := file.Bytes()
	if err != nil {
		return unknown
	}
	config, err := ignition.Parse(data)
	if err != nil {
		p.parent.fileFault(field)("%s %v", file, err)
		return unknown
	}
	if key := config.UnknownKey(); key != "" {
		field.Warnf("%s has the key %q, which its spec version lacks and Ignition ignores; check the spelling and the version", file, key)
	}
	if config.HasFile(ignition.HostNameFile) {
		field.Warnf("%s writes %s; each node gets its own name there instead", file, ignition.HostNameFile)
	}
	if p.set.Role == schema.RoleBootstrap && p.set.Replicas > 0 {
		warnOfMachineManifests(field, file, config)
	}
	if config.CheckRemote() != nil {
		p.inlineOnly = config
	}
	return p.hashed(config.Canonical())
}

// contentOf reads an item that has content or source. It returns nil with neither.
func (p *setPlan) contentOf(item *fields.Field) *schema.File {
	content, source := item.Get("content"), item.Get("source")
	if !content.Stated() {
		return p.parent.file(source)
	}
	if source.Stated() {
		source.Errorf("is given beside content; remove one of the two")
	}
	return schema.NewFile(content.Path(), []byte(content.Text()))
}

// hashItems returns the input's value for a list whose order does not count.
func (p *setPlan) hashItems(items []string, known bool) string {
	switch {
	case !known:
		return unknown
	case len(items) == 0:
		return schema.Undeclared
	}
	slices.Sort(items)
	return p.hashed(strings.Join(items, "\n"))
}

func decodeFiles(p *setPlan, field *fields.Field) string {
	machine, known := &p.set.Machine, true
	var declared []string
	for _, item := range field.Items() {
		name, mode := item.Get("path"), item.Get("mode")
		file := schema.NodeFile{Path: path.Clean(name.Text()), Mode: 0o644, Content: p.contentOf(item)}
		switch {
		case !item.WellFormed() || !name.Stated():
		case !path.IsAbs(file.Path) || strings.HasSuffix(name.Text(), "/"):
			name.Errorf(`is not the whole path of a file on the node, such as "/etc/motd"`)
		case file.Path == ignition.HostNameFile:
			name.Errorf("is %s, where each node gets its own name; remove the entry", file.Path)
		case slices.ContainsFunc(machine.Files, func(other schema.NodeFile) bool { return other.Path == file.Path }):
			name.Errorf("%s is given twice; remove one of the two", file.Path)
		case !item.Get("content").Stated() && !item.Get("source").Stated():
			item.Errorf("has no content and no source; state one of the two")
		}
		if file.Content == nil {
			continue
		}
		stated, err := strconv.ParseInt(mode.Text(), 8, 0)
		if err == nil {
			file.Mode = int(stated)
		} else if isSecret(file.Content) {
			file.Mode = 0o600
		}
		data, err := file.Content.Bytes()
		known = known && err == nil
		if line, _, _ := bytes.Cut(data, []byte("\n")); bytes.HasPrefix(line, []byte("\ufeff#!")) || bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r")) {
			item.Warnf("is a script with a BOM or CRLF line ends, and is copied as it is; save it with neither, or it will not run")
		}
		declared = append(declared, fmt.Sprintf("%q %t %o %x", file.Path, mode.Stated(), stated, sha256.Sum256(data)))
		machine.Files = append(machine.Files, file)
	}
	return p.hashItems(declared, known)
}

func decodeUnits(p *setPlan, field *fields.Field) string {
	machine, known := &p.set.Machine, true
	var declared []string
	for _, item := range field.Items() {
		enabled := item.Get("enabled")
		unit := schema.Unit{Name: item.Get("name").Text(), DropIn: item.Get("dropIn").Text(), Content: p.contentOf(item)}
		if enabled.Stated() || unit.DropIn == "" {
			unit.Enabled = new(!enabled.Stated() || enabled.Bool())
		}
		text, err := unit.Text()
		known = known && err == nil
		switch err := ignition.CheckUnit(unit.Name, text); {
		case !item.WellFormed() || unit.Name == "":
		case err != nil:
			item.Errorf("%v", err)
		case unit.DropIn != "" && !item.Get("content").Stated() && !item.Get("source").Stated():
			item.Errorf("is a drop-in with no content and no source; state one of the two")
		case slices.ContainsFunc(machine.Units, func(other schema.Unit) bool { return other.Name == unit.Name && other.DropIn == unit.DropIn }):
			item.Errorf("%s is given twice; remove one of the two", path.Join(unit.Name, unit.DropIn))
		}
		declared = append(declared, fmt.Sprintf("%q %q %t %t %q", unit.Name, unit.DropIn, enabled.Stated(), enabled.Bool(), text))
		machine.Units = append(machine.Units, unit)
	}
	return p.hashItems(declared, known)
}

// checkIgnitionSize reports a config that can reach a node of an OpenStack site in neither way.
func checkIgnitionSize(p *clusterPlan) {
	if !p.can.LimitsUserData {
		return
	}
	adopted := slices.ContainsFunc(p.sets, func(set *setPlan) bool { return len(set.set.Adopt) > 0 })
	for _, set := range p.sets {
		config, machine := set.inlineOnly, set.set.Machine
		if config == nil {
			continue
		}
		config.SetFile(ignition.HostNameFile, 0o644, []byte(p.cluster.NodeName(set.set, 0)+"\n"))
		for _, key := range machine.SSHKeys {
			config.AddSSHKey(key)
		}
		// A file that cannot be read could only add to the size, and any other fault is reported where it is.
		_ = schema.AddToConfig(config, machine.Files, machine.Units)
		data, _ := config.Bytes()
		if len(data) <= schema.MaxInlineIgnition {
			continue
		}
		report := set.ignition.Errorf
		if adopted || set.set.Replicas == 0 {
			report = set.ignition.Warnf // No node may ever be made from it.
		}
		report("%s gives the nodes of %s a config that is too large for Nova (%d bytes, of %d), and %v",
			machine.Ignition, set.set.Name, len(data), schema.MaxInlineIgnition, config.CheckRemote())
	}
}
