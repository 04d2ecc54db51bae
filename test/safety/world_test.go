package safety

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net/http"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
)

// A world is a cloud, the guests in it, a Git repository, and the judge of every write.
type world struct {
	cloud       *sandbox.Cloud
	quirks      sandbox.Quirks
	credentials clouds.Env
	processes   []*process
	log         journal
	// noEtcd leaves planctl without a way to change the members.
	noEtcd bool
	// blind makes every readiness check give no answer.
	blind, refusesRemoval atomic.Bool
	// misdirected makes every login lead to another project.
	misdirected atomic.Bool
	// westDown makes that site refuse every connection.
	westDown atomic.Bool
	// foreign names what is not the fleet's, by ID.
	foreign map[string]string
	// folder returns the one for backups.
	folder func() string

	mu sync.Mutex
	// commits holds all that were ever made, and tip is that of the branch.
	commits []*commit
	tip     *commit
	consent consent
	stages  stageJudge
	etcd    map[string]etcd
	// operator is nil where planctl adds the members.
	operator *operator
	// kube is nil unless edge is a kubeadm cluster.
	kube *kube
	// shift is nil unless it is an OpenShift cluster with an API.
	shift   *shift
	onSince map[string]time.Time
	sick    map[string]bool
	// tearingDown holds the clusters whose teardown has been asked for, and bootstrapEnded those whose bootstrap has ended.
	tearingDown, bootstrapEnded map[string]bool
	// asked holds how many stops a person has asked of each server, by ID, and sleepy the clusters that a plan has had sleep.
	asked  map[string]int
	sleepy map[string]bool
	// stopsAsAsked is true while the write that is judged is such a stop.
	stopsAsAsked bool
	// floor is the fewest ready workers that planctl may leave a cluster with.
	floor      map[string]int
	writes     []string
	violations []string
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is tiny, and the garbage is much
	m.Run()
}

// inWorld runs a test on a virtual clock, and fails it if an invariant is broken.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	observe(t, func(t *testing.T, w *world) {
		t.Cleanup(func() {
			for _, violation := range w.violations {
				t.Error(violation)
			}
			if t.Failed() {
				t.Log(w.log.tail())
			}
		})
		test(t, w)
	})
}

// observe runs a test on a virtual clock, and returns the world as it was left.
func observe(t *testing.T, test func(*testing.T, *world)) (w *world) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w = newWorld()
		w.folder = sync.OnceValue(t.TempDir)
		defer w.close()
		test(t, w)
	})
	return w
}

func newWorld() *world {
	w := &world{
		credentials: sandboxCredentials(), etcd: map[string]etcd{}, onSince: map[string]time.Time{}, sick: map[string]bool{},
		tearingDown: map[string]bool{}, bootstrapEnded: map[string]bool{}, floor: map[string]int{}, consent: newConsent(),
		asked: map[string]int{}, sleepy: map[string]bool{},
		stages: stageJudge{images: map[string]string{}, clusters: map[string]*progress{}},
	}
	w.newCloud()
	return w
}

// newCloud gives the world one that has nothing of the fleet's.
func (w *world) newCloud() {
	w.cloud, w.foreign = sandbox.New(sandbox.Options{}), map[string]string{}
	w.cloud.AddFlavor(brokenFlavor, 8, 32768, 200)
	w.seedForeign()
}

func (w *world) close() {
	for _, p := range w.processes {
		p.kill()
		<-p.done
	}
	w.processes = nil
}

func (w *world) look() snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.snapshot()
}

// sync runs a fresh process on the newest commit, to its end.
func (w *world) sync() reconcile.Report { return w.approve("") }

func (w *world) approve(digest string) reconcile.Report {
	return w.newProcess(reconcile.Options{Approve: digest}).sync(w.head()).wait()
}

func (w *world) serve() *process { return w.newProcess(reconcile.Options{}).serve(w.head()) }

func (w *world) diff() reconcile.Report {
	report := w.newProcess(reconcile.Options{}).engine.Diff(context.Background(), w.head())
	w.readReport(report)
	return report
}

// build pushes the plans and converges on them.
func (w *world) build(plans ...plan) {
	if errs := w.push(plans...).Fleet.Errors(); len(errs) > 0 {
		w.violate("the plans are invalid: %v", errs)
	}
	if report := w.sync(); !report.Converged() {
		w.violate("the sync did not converge:\n%s", describe(report))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range plans {
		w.floor[p.name()] = p.Workers
	}
}

// written returns the writes since it was last called, but for those of records.
func (w *world) written() (writes []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range w.writes {
		if !strings.Contains(name, "planctl-record") {
			writes = append(writes, name)
		}
	}
	w.writes = nil
	return writes
}

func (w *world) setQuirks(quirks sandbox.Quirks) {
	w.quirks = quirks
	w.cloud.SetQuirks(quirks)
}

// hideHalf leaves half of what exists out of the listings for a while, without a sign.
// The seed and the names pick the half, so that a failure repeats. In a soak the random IDs do.
func (w *world) hideHalf(duration time.Duration, seed string) {
	quirks, until := w.quirks, time.Now().Add(duration)
	quirks.Unlisted = func(item sandbox.Item) bool {
		key := seed + item.Kind + item.Name
		if soak != "" {
			key = item.ID
		}
		return item.Project != "" && time.Now().Before(until) && sha256.Sum256([]byte(key))[0]%2 == 0
	}
	w.cloud.SetQuirks(quirks)
}

// subjectPatterns find what a request's body is about: its name, or else its description, or else its first key.
var subjectPatterns = []*regexp.Regexp{
	regexp.MustCompile(`"name":"([^"]+)"`), regexp.MustCompile(`"description":"([^"]+)"`), regexp.MustCompile(`^{"([\w-]+)"`),
}

// nameOf describes a write in the same words in every run: "DELETE servers/edge-worker-0".
func (w *world) nameOf(r *http.Request, body []byte) string {
	names := map[string]string{}
	if uuidPattern.MatchString(r.URL.Path) {
		for _, item := range w.cloud.Inventory() {
			names[item.ID] = item.Name
		}
	}
	path := uuidPattern.ReplaceAllStringFunc(r.URL.Path, func(id string) string {
		// The zone is the operator's, and the records in it are judged by their own IDs.
		if w.foreign[id] != "" && !strings.Contains(r.URL.Path, id+"/recordsets") {
			w.violate("%s touches the foreign %s", r.Method, w.foreign[id])
		}
		return names[id]
	})
	name := r.Method + " " + strings.SplitN(path, "/", 4)[3]
	for _, pattern := range subjectPatterns {
		if found := pattern.FindSubmatch(body); found != nil {
			return name + " " + string(found[1])
		}
	}
	return name
}

// A journal holds the processes' logs, to show when a test fails.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// tail returns the last lines before the first violation, or else the last of all.
func (j *journal) tail() string {
	text, _, _ := strings.Cut(j.String(), "VIOLATION:")
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(len(lines)-40, 0):], "\n")
}
