package planner_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const preamble = `fleet: name: "acme"
site: east: openstack: cloud: "east"
cluster: [string]: {
	site: "east"
	undersized: true
	ready: *"running" | "kubernetes"
	machine: {image: *"one" | string, flavor: "small"}
	nodes: ctlplane: replicas: *1 | int
}
`

// A world is what the lines of a case have set up: plans, where they come from, and a site.
type world struct {
	t       *testing.T
	files   fstest.MapFS
	secrets load.Secrets
	site    site
	now     time.Time
	rules   planner.FleetView
	source  planner.Source
	// history holds the commits that the source has, its own last.
	history            []string
	formerly, namesake string
	// etcd is nil unless the plans give a way to it. It stands for that of every cluster.
	etcd      *planner.Etcd
	openShift openShift
	// shared is a digest that each sync is given.
	shared string
	// written names the writes since they were last shown.
	written []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, files: fstest.MapFS{}, now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)}
	w.site.records = map[string]*providers.StoredRecord{}
	w.setFile("fleet.cue", preamble)
	return w
}

func (w *world) setFile(name, text string) {
	w.files[name] = &fstest.MapFile{Data: []byte("package plans\n" + text)}
}

// do carries out one line, and returns its output.
func (w *world) do(verb, rest string) []string {
	words := strings.Fields(rest)
	switch verb {
	case "built":
		w.do("plan", rest)
		w.sync("")
	case "plan":
		w.setFile("plan.cue", rest)
	case "file":
		w.setFile(words[0], strings.TrimPrefix(rest, words[0]))
	case "secret":
		w.setSecret(words)
	case "from":
		w.setSource(words)
	case "diff":
		return describe(w.plan(""))
	case "usage":
		return describeUsage(w.plan(""))
	case "sync", "approve":
		return w.run(verb == "approve", words)
	case "share":
		var clusters []string
		join := map[string]func([]planner.Plan) (string, []string){"held": planner.SharedDigest, "soak": planner.SkipSoak}[rest]
		w.shared, clusters = join(w.plan(""))
		return []string{"for: " + strings.Join(clusters, ", ")}
	case "later":
		days, _ := strconv.Atoi(words[0])
		span, _ := time.ParseDuration(words[0])
		w.now = w.now.AddDate(0, 0, days).Add(span)
	case "given":
		w.give(words)
	case "installer":
		w.giveInstaller(words[0], strings.Join(words[1:], " "))
	case "openshift":
		w.say(words[0], strings.Join(words[1:], " "))
	default:
		w.t.Fatalf("no such line: %s", verb)
	}
	return nil
}

func (w *world) setSecret(words []string) {
	w.secrets.Dir = ""
	if len(words) == 0 {
		return
	}
	w.secrets.Dir = w.t.TempDir()
	if err := os.WriteFile(filepath.Join(w.secrets.Dir, words[0]), []byte(words[1]), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) setSource(words []string) {
	w.source, w.history = planner.Source{Checkout: "here"}, nil
	for _, word := range words {
		if name, found := strings.CutPrefix(word, "@"); found {
			w.source.Checkout = name
		} else if word == "edited" {
			w.source.Edited = true
		} else {
			// A commit is as much later than the others as its number is higher.
			n, _ := strconv.Atoi(strings.TrimLeft(word, "abcdefghijklmnopqrstuvwxyz"))
			w.history, w.source.Commit, w.source.Committed = append(w.history, word), word, time.Unix(int64(n), 0)
		}
	}
}

// give changes the site behind planctl's back, or what is known of the rest of the fleet.
func (w *world) give(words []string) {
	s, unjudged := &w.site, &w.rules.Unknowns
	switch what, name := words[0], words[len(words)-1]; what {
	case "stopped":
		s.find(name).Phase = providers.Stopped
	case "broken":
		s.find(name).Phase, s.find(name).Changed = providers.Broken, w.now
	case "vanished":
		s.remove(s.find(name).ID)
	case "slow":
		s.slow = name
	case "up":
		s.find(name).Phase = providers.Ready
	case "taken":
		s.taken = append(s.taken, s.find(name).Addresses...)
		s.remove(s.find(name).ID)
	case "duplicate":
		s.add(*s.find(name))
	case "tied":
		disk := *s.find(name)
		s.remove(disk.ID)
		vm := s.find(disk.Mark.Node)
		vm.OwnDisks = append(vm.OwnDisks, disk.Disk.Name)
	case "format1":
		for _, object := range s.objects {
			if object.Disk != nil {
				object.Disk.Keep = providers.KeepUnmarked
			}
		}
		for _, record := range s.records {
			record.Version, record.Written, record.Origin = 1, record.Committed.Add(time.Second), providers.Origin{Commit: record.Commit}
			record.Addresses = nil
		}
	case "host":
		s.records[words[1]].Sites = map[string]string{name: "the place of " + name}
	case "silent":
		unjudged.Sites = []string{name}
	case "uncounted":
		unjudged.Deletes, _ = strconv.Atoi(name)
		unjudged.Causes = []string{"site west does not answer"}
	case "uncounted-teardown":
		unjudged.Teardown, unjudged.Causes = true, []string{"site west does not answer"}
	case "unread":
		unjudged.Orphan = name
	case "namesake":
		w.namesake = name
	case "formerly":
		w.formerly = "commit c1 had this cluster on cloud " + name
	case "etcd":
		w.etcd = new(planner.Etcd)
		for _, voter := range s.records[name].Voters {
			w.etcd.Members = append(w.etcd.Members, planner.Member{Node: voter, Healthy: true})
		}
	case "operator":
		w.give([]string{"etcd", name})
		w.etcd.SelfManaged = true
	case "own-stop":
		s.find(name).Phase, s.find(name).OwnStop = providers.Stopped, true
		w.etcd.Members[w.member(name)].Healthy = false
	case "resized":
		s.find(name).Unfinished = "confirm the resize"
	case "new":
		s.find(name).Created = w.now
	case "other-run":
		s.find(name).Mark.InfraID = "other"
	case "undeletable":
		s.undeletable = name == "all"
	case "all-new":
		for i := range s.objects {
			s.objects[i].Created = w.now
		}
	case "unhealthy":
		w.etcd.Members[w.member(name)].Healthy = false
	case "claim":
		w.rules.Claims = words[1:]
	default:
		w.t.Fatalf("nothing such can be given: %s", what)
	}
}

func (w *world) load() *schema.Fleet {
	fleet := (&load.Loader{Secrets: w.secrets}).Load(w.t.Context(), load.Source{FS: w.files, Dir: "."})
	if errs := fleet.Errors(); len(errs) > 0 {
		w.t.Fatal(errs)
	}
	return fleet
}

func (w *world) plan(approve string) []planner.Plan { return w.planFleet(w.load(), approve) }

func (w *world) planFleet(fleet *schema.Fleet, approve string) []planner.Plan {
	objects := providers.ByCluster(slices.Clone(w.site.objects))
	names := slices.Collect(maps.Keys(w.site.records))
	for _, cluster := range fleet.Clusters {
		names = append(names, cluster.Name)
	}
	slices.Sort(names)
	var proposals []*planner.Proposal
	for _, name := range slices.Compact(names) {
		site := planner.SiteView{Name: "east", Objects: objects[name], Record: w.site.records[name], Expander: &w.site, Namesake: w.namesake}
		view := planner.View{Fleet: fleet, Name: name, Cluster: fleet.Cluster(name), Now: w.now, Sites: []planner.SiteView{site}, Source: w.source}
		view.Guest.Etcd = w.etcd
		w.openShift.addTo(&view)
		if site.Record == nil {
			view.Formerly = w.formerly
		} else {
			view.Source.Follows = slices.Contains(w.history, site.Record.Commit)
		}
		proposals = append(proposals, planner.Propose(view))
	}
	view := w.rules
	view.Fleet, view.Approve = fleet, approve
	return planner.Guard(proposals, view)
}

// run syncs, with the digests of some clusters or of all, and tells what was written and what is left.
func (w *world) run(approves bool, clusters []string) (lines []string) {
	var digests []string
	for _, plan := range w.plan("") {
		if approves && plan.Digest != "" && (len(clusters) == 0 || slices.Contains(clusters, plan.Cluster)) {
			digests = append(digests, plan.Digest)
		}
	}
	if approves && digests == nil {
		w.t.Fatal("there is nothing to approve")
	}
	w.written = nil
	left := describe(w.sync(strings.Join(append(digests, w.shared), ",")))
	return append([]string{"wrote: " + cmp.Or(strings.Join(w.written, ", "), "nothing")}, left...)
}

// sync does what the loop does: it plans and writes until nothing is left that may be written.
func (w *world) sync(approve string) []planner.Plan {
	fleet := w.load()
	passes := [][]planner.Plan{w.planFleet(fleet, "")}
	for range 50 {
		plans, wrote := w.planFleet(fleet, approve), false
		for _, plan := range plans {
			wrote = w.write(plan) || wrote
		}
		passes = append(passes, plans)
		if !wrote {
			w.checkForetold(passes)
			return plans
		}
	}
	w.t.Fatal("the sync does not end")
	return nil
}

func (w *world) write(plan planner.Plan) (wrote bool) {
	runs := func(a planner.Action) bool { return a.Writes() && a.Hold == nil }
	if !plan.OriginDue && !slices.ContainsFunc(plan.Actions, runs) {
		return false
	}
	record := *cmp.Or(w.site.records[plan.Cluster], new(providers.StoredRecord))
	record.Version, record.Written, record.Origin = providers.FormatVersion, w.now, plan.Origin
	if !slices.ContainsFunc(plan.Actions, runs) {
		w.written = append(w.written, "the origin of "+plan.Cluster)
	}
	w.site.records[plan.Cluster] = &record
	for _, a := range plan.Actions {
		switch {
		case !runs(a), w.actOnOpenShift(a):
		case a.Destroys() && w.site.undeletable:
			return false
		case a.Kind == planner.KindMember:
			w.changeMember(a)
		case a.Kind == planner.KindLeadership:
			w.written = append(w.written, "move the leadership from "+a.Name)
		case a.Power == planner.PowerOff:
			w.site.find(a.Name).Phase, w.site.find(a.Name).OwnStop = providers.Stopped, true
			w.written = append(w.written, "stop "+a.Name)
		case a.Kind != planner.KindRecord:
			w.site.write(a)
			w.written = append(w.written, fmt.Sprint(a.Verb, " ", a.Name))
		case a.State == nil:
			delete(w.site.records, plan.Cluster)
			w.written = append(w.written, "delete the record of "+plan.Cluster)
		default:
			record.State, record.Origin = *a.State, *cmp.Or(a.Origin, &record.Origin)
			if record.Tombstone() {
				w.written = append(w.written, "the tombstone of "+plan.Cluster)
			}
		}
	}
	return true
}

func (w *world) member(name string) int {
	return slices.IndexFunc(w.etcd.Members, func(m planner.Member) bool { return m.Node == name })
}

// changeMember carries out an action on etcd. A learner catches up at once.
func (w *world) changeMember(a planner.Action) {
	i := w.member(a.Name)
	switch a.Verb {
	case planner.Create:
		w.etcd.Members = append(w.etcd.Members, planner.Member{Node: a.Name, Learner: true, Healthy: true})
		w.written = append(w.written, "add learner "+a.Name)
	case planner.Update:
		w.etcd.Members[i].Learner = false
		w.written = append(w.written, "promote "+a.Name)
	default:
		w.etcd.Members = slices.Delete(w.etcd.Members, i, i+1)
		w.written = append(w.written, "remove member "+a.Name)
	}
}
