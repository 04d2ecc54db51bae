package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	statusActive       = "ACTIVE"
	statusDeleted      = "DELETED"
	statusSoftDeleted  = "SOFT_DELETED"
	statusVerifyResize = "VERIFY_RESIZE"

	// The fields of a VM, which Drift and Update read.
	fieldStatus = "status"
	fieldFlavor = "flavor"
	fieldCPUs   = "cpus"
	fieldMemory = "memoryMiB"
	fieldDisk   = "diskGiB"

	// raceWindow is how far apart two servers or volumes may be created and still be one made twice.
	raceWindow = 5 * time.Minute
)

// A server is a VM as Nova shows it. One in a cell that is down has little more than an ID.
type server struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Status   string   `json:"status"`
	Task     string   `json:"OS-EXT-STS:task_state"`
	Zone     string   `json:"OS-EXT-AZ:availability_zone"`
	Launched api.Time `json:"OS-SRV-USG:launched_at"`
	Created  api.Time `json:"created"`
	Updated  api.Time `json:"updated"`
	Metadata metadata `json:"metadata"`
	Tags     []string `json:"tags"`
	Image    imageRef `json:"image"`
	Flavor   struct {
		Name string `json:"original_name"`
		size
		EphemeralGiB int `json:"ephemeral"`
	} `json:"flavor"`
	Fault   struct{ Message string } `json:"fault"`
	Volumes []struct {
		ID                  string `json:"id"`
		DeleteOnTermination bool   `json:"delete_on_termination"`
	} `json:"os-extended-volumes:volumes_attached"`

	// lostInputs are the fields whose tags someone has removed.
	lostInputs []string
}

func (s server) id() string { return s.ID }

// inDownCell reports whether the server's cell is down, and its mark with it.
func (s server) inDownCell() bool { return s.Metadata == nil && s.Status == "UNKNOWN" }

// A nodeName identifies a node within the fleet.
type nodeName struct{ cluster, node string }

func nodeOf(m providers.Mark) nodeName { return nodeName{m.Cluster, m.Node} }

// serverListing has all the project's servers. The indexes hold IDs, and complete fills them.
type serverListing struct {
	byID   table[server]
	byName map[string][]string
	byNode map[nodeName][]string
	zones  zones
}

// list sets no filter and no page size: with either, Nova leaves out the servers of a cell that is down.
func (nodeKind) list(ctx context.Context, obs *observer) (listing, error) {
	byID, err := listTable[server](ctx, obs.client, api.Nova.At("servers", "detail"), "servers")
	return &serverListing{byID: byID}, err
}

// complete asks by ID for each server that a record, port or volume of the fleet names and the
// list lacks. It comes before all confirmers, as a server leads to the rest of its node.
func (l *serverListing) complete(ctx context.Context, obs *observer) error {
	namedBy := make(map[string]string, len(l.byID))
	note := func(id, text string) {
		if _, ours := obs.marked(text); ours {
			namedBy[id] = text
		}
	}
	for _, v := range listingOf[*volumeListing](obs.inventory).all() {
		for _, a := range v.Attachments {
			note(a.ServerID, v.Metadata[markKey])
		}
	}
	for _, p := range listingOf[portListing](obs.inventory).byID {
		note(p.server(), p.markIn(obs.inventory))
	}
	ids := slices.Collect(maps.Keys(namedBy))
	for _, record := range obs.stored {
		for _, id := range record.VMs {
			if !obs.gone[id] {
				ids = append(ids, id)
			}
		}
	}
	if err := l.byID.fetchMissing(ctx, obs.client, ids, nodeKind{}, "server"); err != nil {
		return err
	}
	l.index(obs.inventory, namedBy)
	for cluster, record := range obs.stored {
		if i := slices.IndexFunc(record.VMs, func(id string) bool { return l.byID[id].inDownCell() }); i >= 0 {
			obs.unreadable[cluster] = fmt.Errorf("server %s is in a cell that is down, and nothing listed tells which node it is: "+
				"wait until Nova shows it again", record.VMs[i])
		}
	}
	return l.confirmPorts(ctx, obs)
}

// index fills the indexes. namedBy has the mark of the port or volume that names a server, by its ID.
func (l *serverListing) index(inv *inventory, namedBy map[string]string) {
	maps.DeleteFunc(l.byID, func(_ string, vm server) bool { return vm.Status == statusDeleted })
	l.byName, l.byNode = map[string][]string{}, map[nodeName][]string{}
	for _, id := range slices.Sorted(maps.Keys(l.byID)) {
		vm := l.byID[id]
		if part, _ := parseMark(namedBy[id]); vm.inDownCell() && part.Node != "" {
			// Its port or volume tells whose it is.
			vm.Metadata = markMetadata(providers.Resource{Key: nodeKey(part.Node), Mark: part.Mark})
			l.byID[id] = vm
		}
		l.byName[vm.Name] = append(l.byName[vm.Name], id)
		if m, ours := inv.marked(vm.Metadata[markKey]); ours && m.Node != "" {
			l.byNode[nodeOf(m.Mark)] = append(l.byNode[nodeOf(m.Mark)], id)
		}
	}
}

// confirmPorts reads a server's ports by ID if the list lacks them, or shows the first apart from its
// running server: the list may have been partial, or made just before Nova bound the port.
func (l *serverListing) confirmPorts(ctx context.Context, obs *observer) error {
	listed := listingOf[portListing](obs.inventory)
	primaries := listed.primaries(obs.inventory)
	var ids []string
	for node, duplicates := range l.byNode {
		for _, id := range duplicates {
			vm := l.byID[id]
			portID := cmp.Or(vm.Metadata[portIDKey], primaries[node])
			if vm.Status == statusActive && vm.Task == "" && listed.byID[portID].DeviceID != id {
				delete(listed.byID, portID)
			}
			ids = append(ids, portID)
			for n := 1; vm.Metadata[nthPortIDKey(n)] != ""; n++ {
				ids = append(ids, vm.Metadata[nthPortIDKey(n)])
			}
		}
	}
	return listed.byID.fetchMissing(ctx, obs.client, ids, portKind{}, "port")
}

func (l *serverListing) objects(inv *inventory) (all []observed) {
	listed := listingOf[portListing](inv)
	primaries := listed.primaries(inv)
	// A port is looked up by its server too, as two writers may each have made a port and a server.
	bound := make(map[string]string, len(l.byID))
	for _, p := range listed.byID {
		if m, ours := inv.marked(p.markIn(inv)); ours && m.name == m.Node {
			bound[p.DeviceID] = p.ID
		}
	}
	all = slices.Grow(all, len(l.byID))
	inputs := sharedInputs{}
	for id, vm := range l.byID {
		o, ours := inv.claim(providers.KindNode, vm.ID, vm.Metadata[markKey])
		if !ours {
			continue
		}
		o.Mark.Adopted, o.Mark.Nonce, o.Mark.InfraID = vm.Metadata[adoptedKey], vm.Metadata[nonceKey], vm.Metadata[infraIDKey]
		items, rest := vm.Metadata.split()
		vm.lostInputs = items.readTags(vm.Tags)
		o.Mark.Role, o.Mark.Inputs = schema.Role(vm.Metadata[roleKey]), inputs.of(o.Mark, items)
		// The listing is kept, and need not hold the inputs a second time.
		vm.Metadata, vm.Tags = rest, nil
		l.byID[id] = vm
		o.Created, o.Changed = vm.Created.Time, vm.Updated.Time
		o.Phase, o.Detail = vm.phase()
		o.Fields, o.Size = vm.fields(), vm.takes(o.Mark)
		vm.showResize(&o.Object)
		portID, named := bound[vm.ID]
		p := listed.byID[cmp.Or(portID, primaries[nodeOf(o.Mark)])]
		if o.Phase == providers.Ready && !named {
			o.Phase, o.Detail = l.withoutPort(vm, p, l.byNode[nodeOf(o.Mark)])
		}
		listingOf[*ignitionImages](inv).checkFirstBoot(vm, &o.Object)
		vm.showOwnStop(&o.Object)
		o.Addresses, o.Floating = p.addresses(), listingOf[floatingIPListing](inv).byPort[p.ID].Address
		o.HoldsData, o.Zone = o.Phase != providers.Failed, vm.Zone
		for _, v := range vm.Volumes {
			o.uses = append(o.uses, v.ID)
			if v.DeleteOnTermination {
				o.OwnDisks = append(o.OwnDisks, listingOf[*volumeListing](inv).furtherDisk(v.ID, o.Mark.Node)...)
			}
		}
		all = append(all, o)
	}
	return all
}

// namesakes returns, by cluster, another fleet that has servers of it.
func (l *serverListing) namesakes(fleet string) map[string]string {
	others := map[string]string{}
	for _, vm := range l.byID {
		if m, marked := parseMark(vm.Metadata[markKey]); marked && m.Fleet != fleet {
			others[m.Cluster] = max(others[m.Cluster], m.Fleet)
		}
	}
	return others
}

// withoutPort judges a running server that its port does not name.
func (l *serverListing) withoutPort(vm server, p port, duplicates []string) (providers.Phase, string) {
	winner := l.byID[p.DeviceID]
	if slices.Contains(duplicates, winner.ID) && winner.Status == statusActive && winner.Created.Sub(vm.Created.Time).Abs() < raceWindow {
		return providers.Failed, "it lost its port to server " + winner.ID + ", which was created at the same time"
	}
	if p.ID == "" {
		return providers.Broken, "its port is gone"
	}
	return providers.Broken, "its port " + p.ID + " is not attached to it"
}

func (s server) phase() (providers.Phase, string) {
	if s.Task == "deleting" || s.Task == "soft-deleting" {
		return providers.Deleting, ""
	}
	switch s.Status {
	case statusActive:
		return providers.Ready, ""
	case "BUILD":
		return providers.Building, s.Task
	case "ERROR":
		fault := cmp.Or(api.Sentence(s.Fault.Message), "Nova shows ERROR and gives no reason")
		if s.Launched.IsZero() {
			return providers.Failed, fault
		}
		return providers.Broken, fault
	case statusShutoff, "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED":
		return providers.Stopped, s.Status
	case statusSoftDeleted:
		// Deleting would be waited for, and Nova may not reclaim it for days.
		return providers.Broken, "it is soft-deleted: restore it, or force its deletion"
	case "RESCUE":
		// It is not broken, as repair would then delete it under the person who is mending it.
		return providers.Stopped, "RESCUE, until `openstack server unrescue`"
	}
	return providers.Unknown, strings.TrimSpace(s.Status + " " + s.Task)
}

func (s server) fields() []providers.Field {
	status := providers.Field{Name: fieldStatus, Value: s.Status}
	if s.Flavor.Name == "" {
		return []providers.Field{status}
	}
	return []providers.Field{
		status,
		{Name: fieldFlavor, Value: s.Flavor.Name},
		{Name: fieldCPUs, Value: strconv.Itoa(s.Flavor.CPUs)},
		{Name: fieldMemory, Value: strconv.Itoa(s.Flavor.MemoryMiB)},
		{Name: fieldDisk, Value: strconv.Itoa(s.Flavor.DiskGiB)},
	}
}

// flavorOf returns the flavor that a VM really has, without its ID, if Nova reported it.
func flavorOf(vm providers.Object) (f flavor, reported bool) {
	number := func(name string) int {
		text, _ := vm.Field(name)
		n, _ := strconv.Atoi(text)
		return n
	}
	f.Name, reported = vm.Field(fieldFlavor)
	f.size = size{number(fieldCPUs), number(fieldMemory), number(fieldDisk)}
	return f, reported
}
