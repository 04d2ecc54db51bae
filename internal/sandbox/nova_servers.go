package sandbox

import (
	"cmp"
	"regexp"
	"strings"
)

type server struct {
	header
	task        string // Nova's task state; "" when idle
	epoch       int    // counts tasks, so that a later one cancels an earlier
	outcome     BuildOutcome
	fault       *serverFault
	flavor      *flavor
	oldFlavor   *flavor // during a resize
	oldStatus   string  // before a resize
	imageID     string  // "" when booted from a volume
	zone        string
	description nullable
	keyName     nullable
	configDrive bool
	metadata    map[string]string
	tags        []string
	userData    []byte
	console     string
	nics        []nic
	disks       []*disk
	group       *serverGroup

	created, updated string
	launched         nullable
	built            nullable // when it was first launched
}

type serverFault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Created string `json:"created"`
}

func (*server) kind() string             { return "server" }
func (*server) notFound(id string) error { return fail(404, "Instance %s could not be found.", id) }

func serversOf(c *Cloud) *table[*server] { return &c.servers }

func routeServers(r router) {
	r.handle("GET /servers", 200, listServers(func(q *call, s *server) any {
		return object{"id": s.ID, "name": s.Name, "links": q.serverLinks(s)}
	}))
	r.handle("GET /servers/detail", 200, listServers(func(q *call, s *server) any { return q.viewServer(s) }))
	r.handle("POST /servers", 202, createServer)
	r.handle("GET /servers/{id}", 200, on(serversOf, showServer))
	r.handle("PUT /servers/{id}", 200, on(serversOf, func(q *call, s *server) (any, error) {
		in := struct {
			Name        string
			Description nullable
		}{s.Name, s.description}
		if err := q.decode("server", &in); err != nil {
			return nil, err
		}
		s.Name, s.description, s.updated = in.Name, in.Description, q.stamp(zonedSeconds)
		return showServer(q, s)
	}))
	r.handle("DELETE /servers/{id}", 204, on(serversOf, deleteServer))
	r.handle("GET /servers/{id}/os-instance-actions", 200, on(serversOf, func(_ *call, s *server) (any, error) {
		return object{"instanceActions": []object{{"action": "create", "instance_uuid": s.ID, "updated_at": s.built}}}, nil
	}))
	r.handle("POST /servers/{id}/action", 202, on(serversOf, actOnServer))
}

func showServer(q *call, s *server) (any, error) {
	view := q.viewServer(s)
	if q.micro >= 71 { // never in a list
		view.Groups = []string{}
		if s.group != nil && !s.group.removed {
			view.Groups = []string{s.group.ID}
		}
	}
	return object{"server": view}, nil
}

func listServers(view func(*call, *server) any) handler {
	return func(q *call) (any, error) {
		name, err := regexp.Compile("(?i)" + q.query.Get("name"))
		if err != nil {
			return nil, fail(400, "Invalid input for query parameters name. Value: %s.", q.query.Get("name"))
		}
		return listing[*server]{
			key: "servers", from: &q.servers,
			view: func(s *server) any { return view(q, s) },
			match: func(s *server) bool {
				return s.Status != "SOFT_DELETED" && q.now.Sub(s.createdAt) >= q.opts.Quirks.ListDelay &&
					(!q.query.Has("status") || containsFold(q.query["status"], s.Status)) &&
					cmp.Or(q.query.Get("flavor"), s.flavor.ID) == s.flavor.ID &&
					cmp.Or(q.query.Get("image"), s.imageID) == s.imageID &&
					(q.micro < 26 || matchesTags(s.tags, q.query, containsFold)) && // ignored before 2.26
					name.MatchString(s.Name)
			},
		}.serve(q)
	}
}

type serverView struct {
	ID          string                     `json:"id"`
	Name        string                     `json:"name"`
	Status      string                     `json:"status"`
	TenantID    string                     `json:"tenant_id"`
	UserID      string                     `json:"user_id"`
	Metadata    map[string]string          `json:"metadata"`
	Image       any                        `json:"image"`  // a reference, or ""
	Flavor      any                        `json:"flavor"` // a reference before 2.47
	Created     string                     `json:"created"`
	Updated     string                     `json:"updated"`
	Addresses   map[string][]serverAddress `json:"addresses"`
	Links       []link                     `json:"links"`
	Zone        string                     `json:"OS-EXT-AZ:availability_zone"`
	ConfigDrive string                     `json:"config_drive"`
	KeyName     nullable                   `json:"key_name"`
	Launched    nullable                   `json:"OS-SRV-USG:launched_at"`
	Task        nullable                   `json:"OS-EXT-STS:task_state"`
	VMState     string                     `json:"OS-EXT-STS:vm_state"`
	Power       int                        `json:"OS-EXT-STS:power_state"`
	Volumes     []attachedVolume           `json:"os-extended-volumes:volumes_attached"`
	Description nullable                   `json:"description"`
	Security    []byName                   `json:"security_groups,omitempty"`
	Fault       *serverFault               `json:"fault,omitempty"`
	Tags        []string                   `json:"tags,omitzero"`
	Groups      []string                   `json:"server_groups,omitzero"`
}

type byID struct {
	ID string `json:"id"`
}

type byName struct {
	Name string `json:"name"`
}

type embeddedFlavor struct {
	Name      string   `json:"original_name"`
	VCPUs     int      `json:"vcpus"`
	RAM       int      `json:"ram"`
	Disk      int      `json:"disk"`
	Ephemeral int      `json:"ephemeral"`
	Swap      int      `json:"swap"`
	Specs     struct{} `json:"extra_specs"`
}

type serverAddress struct {
	Version int    `json:"version"`
	Address string `json:"addr"`
	Type    string `json:"OS-EXT-IPS:type"`
	MAC     string `json:"OS-EXT-IPS-MAC:mac_addr"`
}

type attachedVolume struct {
	ID        string `json:"id"`
	Ephemeral bool   `json:"delete_on_termination"`
}

var (
	vmStates    = map[string]string{"BUILD": "building", "SHUTOFF": "stopped", "VERIFY_RESIZE": "resized", "SOFT_DELETED": "soft-delete", "REVERT_RESIZE": "resized", "RESIZE": "active", "REBOOT": "active", "REBUILD": "active", "RESCUE": "rescued"}
	powerStates = map[string]int{"active": 1, "resized": 1, "rescued": 1, "stopped": 4, "soft-delete": 4}
)

func (s *server) vmState() string { return cmp.Or(vmStates[s.Status], strings.ToLower(s.Status)) }

func (q *call) serverLinks(s *server) []link { return q.selfLink("/compute/v2.1/servers/" + s.ID) }

func (q *call) viewServer(s *server) *serverView {
	view := &serverView{
		ID: s.ID, Name: s.Name, Status: s.Status, TenantID: s.owner.id, UserID: s.owner.userID,
		Metadata: q.shownMetadata(s.metadata), Image: "", Flavor: byID{s.flavor.ID},
		Created: s.created, Updated: s.updated, Launched: s.launched, Links: q.serverLinks(s),
		Zone: s.zone, KeyName: s.keyName, Description: s.description, Fault: s.fault,
		Task: nullable(s.task), VMState: s.vmState(), Power: powerStates[s.vmState()],
		Addresses: map[string][]serverAddress{}, Volumes: []attachedVolume{},
	}
	if s.imageID != "" && !q.opts.Quirks.BlankImage {
		view.Image = byID{s.imageID}
	}
	if s.configDrive {
		view.ConfigDrive = "True"
	}
	if q.micro >= 26 {
		view.Tags = orEmpty(s.tags)
	}
	if f := s.flavor; q.micro >= 47 {
		view.Flavor = embeddedFlavor{Name: f.Name, VCPUs: f.VCPUs, RAM: f.RAM, Disk: f.Disk}
	}
	if s.task == "scheduling" { // so far Nova knows only the request
		view.Zone = ""
		return view
	}
	for _, d := range s.disks {
		if d.volume != nil {
			view.Volumes = append(view.Volumes, attachedVolume{d.volume.ID, d.ephemeral})
		}
	}
	for _, n := range s.nics {
		if n.boundTo(s) {
			q.showPort(view, n.port)
		}
	}
	return view
}

func (q *call) showPort(view *serverView, p *port) {
	name := p.network.Name
	for _, ip := range p.FixedIPs {
		view.Addresses[name] = append(view.Addresses[name], serverAddress{ipVersion(ip.Address), ip.Address.String(), "fixed", p.MAC})
	}
	for _, f := range p.floatingIPs {
		if f.Status == "ACTIVE" {
			view.Addresses[name] = append(view.Addresses[name], serverAddress{4, f.Address, "floating", p.MAC})
		}
	}
	for _, id := range p.Groups {
		view.Security = append(view.Security, byName{q.groups.byID[id].Name})
	}
}
