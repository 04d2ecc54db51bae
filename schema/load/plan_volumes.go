package load

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeRootVolume(p *setPlan, field *fields.Field) string {
	volume := decodeVolume(field)
	p.set.Machine.RootVolume = &volume
	return p.shown(volume.InputText())
}

func decodeDisks(p *setPlan, field *fields.Field) string {
	var disks []schema.Disk
	for i, item := range field.Items() {
		name := item.Get("name")
		disk := schema.Disk{Name: cmp.Or(name.Text(), "disk"+strconv.Itoa(i+1)), Volume: decodeVolume(item), Keep: item.Get("keep").Bool()}
		if disk.Name == "root" {
			name.Errorf("is the name of the root volume; choose another")
		} else if slices.ContainsFunc(disks, func(other schema.Disk) bool { return other.Name == disk.Name }) {
			name.Errorf("two disks are named %s; give each a name of its own", disk.Name)
		}
		disks = append(disks, disk)
	}
	if len(disks) == 0 {
		return schema.Undeclared
	}
	p.set.Machine.Disks = disks
	return p.shown(schema.DisksInputText(disks))
}

func decodeVolume(field *fields.Field) schema.Volume {
	return schema.Volume{SizeGiB: field.Get("sizeGiB").Int(), Types: oneOrList(field, "type"), Zones: oneOrList(field, "zone")}
}

// oneOrList reads a field or its plural.
func oneOrList(field *fields.Field, name string) (values schema.PerZone) {
	one, list := field.Get(name), field.Get(name+"s")
	if one.Stated() {
		if list.Stated() {
			field.Errorf("has %s and %ss; keep one", name, name)
		}
		return schema.PerZone{one.Text()}
	}
	for _, item := range list.Items() {
		values = append(values, item.Text())
	}
	return values
}

// volumes returns the fields of the set's root volume and disks.
func (p *setPlan) volumes() (volumes []*fields.Field) {
	if root := p.inherit("rootVolume"); root != nil {
		volumes = append(volumes, root)
	}
	if disks := p.inherit("disks"); disks != nil {
		volumes = append(volumes, disks.Items()...)
	}
	return volumes
}

// checkVolumeLists reports a list of types or zones that cannot be paired with the others.
func checkVolumeLists(p *setPlan) {
	lead := p.inherit("zones")
	if lead != nil && !lead.WellFormed() {
		return
	}
	for _, volume := range p.volumes() {
		for _, list := range []*fields.Field{volume.Get("zones"), volume.Get("types")} {
			switch n := len(list.Items()); {
			case n <= 1:
			case lead == nil || len(lead.Items()) == 0:
				lead = list
			case n != len(lead.Items()):
				list.Errorf("has %d entries, and %s has %d; write one for each, or one for all", n, lead.Path(), len(lead.Items()))
			}
		}
	}
}
