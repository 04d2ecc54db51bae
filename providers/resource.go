package providers

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/schema"
)

// A Kind is a sort of resource, in the operator's word for it: "network", "port".
type Kind string

// KindNode is the VM itself. All other kinds are the provider's own.
const KindNode Kind = "node"

// A Key identifies a resource within its cluster and site. An object's key comes from
// its mark, so that renaming it in the cloud changes nothing.
type Key struct {
	Kind Kind
	Name string
}

func (k Key) String() string { return string(k.Kind) + " " + k.Name }

// FormatVersion is the version of the marks and records that this release writes.
const FormatVersion = 2

// A Mark says whose an object is. The write that creates the object sets it.
type Mark struct {
	Fleet   string
	Cluster string
	// Set and Node are set on what comes and goes with one node.
	Set  string
	Node string
	// Role and Inputs are set on a VM.
	Role   schema.Role
	Inputs []schema.Input
	// Nonce is that of the Join that a VM was created with, if any.
	Nonce string
	// InfraID is that of the Assets that a VM was created with, if any.
	InfraID string
	// Adopted is the name that a VM had, and keeps, if planctl took it over.
	Adopted string
}

// A Resource is something that should exist.
type Resource struct {
	Key
	Mark Mark
	// Summary describes it in a few words for the diff: "m1.large, rhcos".
	Summary string
	// Needs must be ready before it is created or updated.
	Needs []Key
	// Fields are compared with the object's. One that the object lacks is no difference.
	Fields []Field
	// CreateOnly marks a part of a machine, such as its root volume. While the VM exists the
	// part is neither created nor recreated: the VM's Drift tells of the change.
	CreateOnly bool
	// Unusable says why the object that exists cannot serve again, such as the root volume of a
	// deleted VM. It is deleted, data and all, and made anew.
	Unusable string
	// Displaces names an object that has to be gone before this is created, as it has the address.
	Displaces Key
	// Reclaim is set while it has to be created with an address that it had before.
	Reclaim Reclaim
	// Cost is the quota that creating it takes.
	Cost []Amount
	// Growth is the further quota that it takes to bring the object that exists up to this
	// resource, be it in place or by deleting the object first.
	Growth []Amount
	// Fault says why it cannot be created as planned, such as an unknown image. If it has
	// to be created or changed, that is an error, and holds all of the cluster's creates.
	Fault string
	// Blocked says why it cannot be created or changed yet, such as a file that is not there. It
	// holds this resource and what needs it.
	Blocked string
	Spec    Spec
}

// A Spec is the plain data from which a provider creates a resource.
type Spec interface {
	// Kind names the kind of resource that it describes.
	Kind() Kind
}

// An Object is something that exists and carries our mark.
type Object struct {
	Key
	ID string
	// Parent is the ID under which the object is addressed, for kinds that have one.
	Parent string
	Mark   Mark
	Phase  Phase
	// Detail explains a phase other than Ready in the site's own words.
	Detail string
	// Created is when it was made, and Changed when it last changed, by the site's clock.
	Created, Changed time.Time
	// Needs are the objects that may be deleted only after this one is gone.
	Needs  []Key
	Fields []Field
	// Unfinished names the write that completes what planctl began, such as "confirm the
	// resize". Update makes it.
	Unfinished string
	// OwnStop is true for a VM that planctl has stopped, from when that begins until it runs again.
	OwnStop bool
	// Off is true for a VM that is switched off, by anyone, and could be started.
	Off bool
	// HoldsData is true when deleting it loses a disk.
	HoldsData bool
	// Disk is set on a node's disk that is an object of its own.
	Disk *Disk
	// OwnDisks names the disks that the site deletes with a VM, but for the root disk.
	OwnDisks []string
	// Size is a VM's, with its disks but for those that are objects of their own. It is nil where the site does not tell.
	Size *Size
	// Zone is a VM's availability zone, where the site has such.
	Zone string
	// Addresses are its own IP addresses, the primary first; Floating is its public one.
	Addresses []netip.Addr
	Floating  netip.Addr
	// SelfReported is true when Addresses are only the guest's word.
	SelfReported bool
	// BehindHost is true for a VM on a network whose only way in is its hypervisor.
	BehindHost bool
	// Sealed is the content of KindKeys.
	Sealed string
}

// Field returns the value of one of the object's fields.
func (o Object) Field(name string) (value string, found bool) {
	i := slices.IndexFunc(o.Fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return "", false
	}
	return o.Fields[i].Value, true
}

// ByCluster groups objects. Those of a cluster that stand together share the list's memory.
func ByCluster(objects []Object) map[string][]Object {
	groups := map[string][]Object{}
	for len(objects) > 0 {
		name, n := objects[0].Mark.Cluster, 1
		for n < len(objects) && objects[n].Mark.Cluster == name {
			n++
		}
		if earlier := groups[name]; earlier != nil {
			groups[name] = append(earlier, objects[:n]...)
		} else {
			groups[name] = slices.Clip(objects[:n])
		}
		objects = objects[n:]
	}
	return groups
}

// Needs holds the objects that a resource needs, by key.
type Needs map[Key]Object

// A Phase is the state of an object, in terms that hold for every kind.
type Phase string

// The phases.
const (
	// Building is being created or changed, and will leave this phase by itself.
	Building Phase = "building"
	// Ready can be used. A VM is on.
	Ready Phase = "ready"
	// Unready is a VM that is on, and that its site knows not to work.
	Unready Phase = "unready"
	// Failed never came up and holds no data, so it is deleted and tried again.
	Failed Phase = "failed"
	// Broken worked once, or may have, and is now in error.
	Broken Phase = "broken"
	// Stopped is switched off, paused or shelved: by someone else, unless it has OwnStop.
	Stopped Phase = "stopped"
	// Deleting is on its way out.
	Deleting Phase = "deleting"
	// Unknown exists, or may, in a state that the site cannot tell or planctl does not know.
	Unknown Phase = "unknown"
)

// A Field is one compared property. Its value is canonical, and depends on no secret.
type Field struct {
	Name  string
	Value string
	// Effect is what a difference takes. It is set on a resource's fields only.
	Effect Effect
	// List marks a resource's field whose value is items joined by ListSeparator.
	List bool
}

// ListSeparator stands between the items of a list.
const ListSeparator = ", "

// ChangeFrom returns the change from an object's value to the field's. That of a list
// holds only the items that go and come.
func (f Field) ChangeFrom(value string) Change {
	change := Change{Field: f.Name, From: value, To: f.Value, Effect: f.Effect, Items: f.List}
	if f.List {
		change.From, change.To = itemsBeyond(value, f.Value), itemsBeyond(f.Value, value)
	}
	return change.Conceal(f.Value)
}

// FieldChanges compares fields with those that an object has.
func FieldChanges(fields []Field, object *Object) (changes []Change) {
	for _, field := range fields {
		if have, found := object.Field(field.Name); found && have != field.Value {
			changes = append(changes, field.ChangeFrom(have))
		}
	}
	return changes
}

func itemsBeyond(list, other string) string {
	others := strings.Split(other, ListSeparator)
	items := slices.DeleteFunc(strings.Split(list, ListSeparator), func(item string) bool { return slices.Contains(others, item) })
	return strings.Join(items, ListSeparator)
}

// An Effect is what it takes to change a field.
type Effect string

// The effects, mildest first.
const (
	// InPlace is an update that disturbs nothing.
	InPlace Effect = "in-place"
	// Resize restarts a VM and keeps its disks.
	Resize Effect = "resize"
	// Recreate deletes the object and makes another.
	Recreate Effect = "recreate"
	// Immutable cannot change under a live cluster.
	Immutable Effect = "immutable"
)

// A Change is one field that differs.
type Change struct {
	Field  string `json:"field"`
	From   string `json:"from"`
	To     string `json:"to"`
	Effect Effect `json:"effect"`
	// Items is true when From is what leaves a list, and To what joins it.
	Items bool `json:"items,omitempty"`

	// exactFrom, exactTo and standIn are set by Conceal.
	exactFrom, exactTo, standIn string
}

// hidden is shown in place of a hash.
const hidden = "(hidden)"

// Conceal takes the hashes out of a change, as each would confirm the guess of a secret. It
// cannot tell which do: the old side may have held one that the plan no longer has. standIn
// must change with all of the new value that is no secret.
func (c Change) Conceal(standIn string) Change {
	from, to := c.Values()
	for _, side := range []*string{&c.From, &c.To} {
		if strings.HasPrefix(*side, schema.HashPrefix) {
			*side, c.exactFrom, c.exactTo, c.standIn = hidden, from, to, standIn
		}
	}
	return c
}

// Values returns both sides with their hashes. Nothing that is shown may depend on them.
func (c Change) Values() (from, to string) {
	return cmp.Or(c.exactFrom, c.From), cmp.Or(c.exactTo, c.To)
}

// Exact words the change with those.
func (c Change) Exact() string {
	c.From, c.To = c.Values()
	return c.String()
}

// Public tells the change from every other that differs in more than a secret.
func (c Change) Public() string { return c.String() + c.standIn }

func (c Change) String() string {
	switch {
	case c.From == hidden && c.To == hidden:
		return c.Field + " changed"
	case !c.Items:
		return c.Field + " " + c.From + " -> " + c.To
	case c.From == "":
		return c.Field + ": add " + c.To
	case c.To == "":
		return c.Field + ": remove " + c.From
	}
	return c.Field + ": add " + c.To + "; remove " + c.From
}

// InputChanges compares a machine's inputs with those in a VM's mark. An input that
// either side lacks is no difference, so that neither adoption nor an upgrade replaces a
// node. Sizes get the effect Resize, which the provider checks against the VM's real size.
func InputChanges(machine schema.Machine, mark Mark) []Change {
	var changes []Change
	for _, want := range machine.Inputs {
		i := slices.IndexFunc(mark.Inputs, func(have schema.Input) bool { return have.Field == want.Field })
		have := want.Value
		if i >= 0 {
			have = mark.Inputs[i].Value
		} else if want.Field == "boot" && len(mark.Inputs) > 0 && mark.Adopted == "" {
			have = schema.Undeclared // A mark of format 1 lacks it, and its VM was given Ignition.
		}
		if have == want.Value {
			continue
		}
		change := Change{Field: want.Field, From: have, To: want.Value, Effect: Recreate}
		if want.IsSize() {
			change.Effect = Resize
		}
		changes = append(changes, change.Conceal(machine.PublicHash))
	}
	return changes
}

// An Amount is a quantity of one quota, such as 48 "cores".
type Amount struct {
	Quota string
	N     int
}
