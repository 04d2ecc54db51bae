package importer

import (
	"reflect"
	"slices"
)

// shorten says once, in the cluster's machine, what all sets agree on, and leaves out of
// bootstrap what it would take from ctlplane. Each set still resolves to the machine that it had.
func (c clusterSpec) shorten() clusterSpec {
	c.Sets = slices.Clone(c.Sets)
	sized := slices.ContainsFunc(c.Sets, func(s setSpec) bool { return s.Name != "arbiter" && s.Machine.sized() })
	for field, shared := range reflect.ValueOf(&c.Machine).Elem().Fields() {
		var values []reflect.Value
		for i := range c.Sets {
			if set := &c.Sets[i]; !set.isArbiter() || !slices.Contains([]string{"Class", "Flavor", "CPUs", "MemoryMiB"}, field.Name) {
				values = append(values, reflect.ValueOf(&set.Machine).Elem().FieldByIndex(field.Index))
			}
		}
		differs := func(v reflect.Value) bool { return !reflect.DeepEqual(v.Interface(), values[0].Interface()) }
		// A flavor is not inherited past a size.
		if len(values) == 0 || !shared.IsZero() || slices.ContainsFunc(values, differs) || sized && (field.Name == "Flavor" || field.Name == "Class") {
			continue
		}
		shared.Set(values[0])
		for _, value := range values {
			value.SetZero()
		}
	}
	if bootstrap, ctlplane := c.set("bootstrap"), c.set("ctlplane"); bootstrap != nil && ctlplane != nil {
		bootstrap.Machine.omitInherited(ctlplane.Machine)
	}
	return c
}

// omitInherited leaves out what is the same in a machine that is inherited from, and states as empty
// the lists that only that one has.
func (m *machineSpec) omitInherited(parent machineSpec) {
	size := func(m machineSpec) machineSpec {
		return machineSpec{Class: m.Class, Flavor: m.Flavor, CPUs: m.CPUs, MemoryMiB: m.MemoryMiB, DiskGiB: m.DiskGiB}
	}
	own := size(*m)
	for field, value := range reflect.ValueOf(m).Elem().Fields() {
		inherited := reflect.ValueOf(parent).FieldByIndex(field.Index)
		if reflect.DeepEqual(value.Interface(), inherited.Interface()) {
			value.SetZero()
		} else if value.Kind() == reflect.Slice && value.IsNil() {
			value.Set(reflect.MakeSlice(value.Type(), 0, 0))
		}
	}
	if own.Class+own.Flavor+parent.Class+parent.Flavor != "" && !reflect.DeepEqual(own, size(parent)) {
		m.Class, m.Flavor, m.CPUs, m.MemoryMiB, m.DiskGiB = own.Class, own.Flavor, own.CPUs, own.MemoryMiB, own.DiskGiB
	}
}

func (m machineSpec) sized() bool { return m.CPUs+m.MemoryMiB+m.DiskGiB > 0 }

func (s setSpec) isArbiter() bool { return s.Name == "arbiter" || s.Role == "arbiter" }

func (c clusterSpec) set(name string) *setSpec {
	if i := slices.IndexFunc(c.Sets, func(s setSpec) bool { return s.Name == name }); i >= 0 {
		return &c.Sets[i]
	}
	return nil
}
