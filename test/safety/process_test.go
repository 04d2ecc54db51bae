package safety

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/installer"
	"github.com/planctl/planctl/schema"
)

const (
	// latency lets the requests of two processes interleave. A shorter one means more polls, and slower tests.
	latency     = 200 * time.Millisecond
	syncTimeout = 30 * time.Minute
	// badListingTime is how long listings stay stale or partial.
	badListingTime = 3 * time.Second
	// slowReplyTime is a little more than a busy Neutron has taken for a port.
	slowReplyTime = 3 * time.Minute
)

// A fault is what happens at one write.
type fault string

const (
	killBefore  fault = "kill before"
	killAfter   fault = "kill after"
	lostReply   fault = "lost reply"
	staleList   fault = "stale listing"
	partialList fault = "partial listing"
	// suspend freezes the process after the write, for longer than a lease lasts.
	suspend fault = "suspend"
	// slowReply comes after slowReplyTime, while the process's other requests go on.
	slowReply fault = "slow reply"
)

var (
	faults    = []fault{killBefore, killAfter, lostReply, staleList, partialList}
	errKilled = errors.New("the process is dead")
)

// A process is one run of planctl. It shares no memory with any other.
type process struct {
	world  *world
	engine *reconcile.Engine
	stop   context.CancelFunc
	done   chan struct{}
	// over is closed when it has ended or been killed.
	over      chan struct{}
	endOnce   sync.Once
	dead      atomic.Bool
	revisions chan reconcile.Revision
	// sources holds, by cluster, where the plan comes from that it has last inspected it by.
	sources sync.Map
	// faultAt is asked at each write, with the world locked.
	faultAt func(write string) fault
	backups *backups
	// lastSaved is the last snapshot that it has asked for.
	lastSaved *saved

	mu         sync.Mutex
	replies    map[string][]byte
	staleUntil time.Time
	wakes      time.Time
}

func (w *world) newProcess(options reconcile.Options) *process {
	p := &process{
		world: w, done: make(chan struct{}), over: make(chan struct{}),
		replies: map[string][]byte{}, faultAt: func(string) fault { return "" },
	}
	options.Open = func(site *schema.Site) (providers.Provider, error) {
		return openstack.New(site, openstack.Options{Env: w.credentials, Transport: link{p, site.Name}})
	}
	p.backups = p.newBackups()
	options.Inspector = guest.Checks{
		sourceRecorder{p}, probes{w}, membership{p}, kubernetes{membership{p}}, p.backups, &installer.Check{Program: installers{p}}, p.kubernetesCheck(),
	}
	options.OnPass = func(reconcile.Pass) { w.readReport(p.engine.Report()) }
	w.noteApproval(options.Approve)
	options.Log = slog.New(slog.NewTextHandler(&w.log, nil))
	p.engine = reconcile.New(options)
	return p
}

func sandboxCredentials() clouds.Env { return clouds.FromYAML(sandbox.CloudsYAML(sandbox.URL)) }

func (p *process) run(limit time.Duration, work func(ctx context.Context)) *process {
	ctx, stop := context.WithTimeout(context.Background(), limit)
	p.stop = stop
	p.world.processes = append(p.world.processes, p)
	go func() {
		defer close(p.done)
		defer p.end()
		defer stop()
		work(ctx)
	}()
	return p
}

func (p *process) sync(revision reconcile.Revision) *process {
	return p.run(syncTimeout, func(ctx context.Context) { p.engine.Sync(ctx, revision) })
}

func (p *process) serve(revision reconcile.Revision) *process {
	p.revisions = make(chan reconcile.Revision, 100)
	p.revisions <- revision
	return p.run(1000*time.Hour, func(ctx context.Context) { p.engine.Serve(ctx, p.revisions) })
}

func (p *process) end() { p.endOnce.Do(func() { close(p.over) }) }

// kill is kill -9: nothing that the process does from now on reaches the world.
func (p *process) kill() {
	p.dead.Store(true)
	p.stop()
	p.end()
}

func (p *process) ended() bool {
	select {
	case <-p.over:
		return true
	default:
		return false
	}
}

func (p *process) wait() reconcile.Report {
	<-p.over
	report := p.engine.Report()
	p.world.readReport(report)
	return report
}

// write makes one write to the cloud, to etcd or to Kubernetes, under the world's eyes.
func (p *process) write(ctx context.Context, name string, do func() error) error {
	w := p.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.dead.Load() || ctx.Err() != nil {
		return errKilled
	}
	f := p.faultAt(name)
	if f == killBefore {
		p.kill()
		return errKilled
	}
	before := w.snapshot()
	err := do()
	after := w.snapshot()
	w.judge(name, before, after)
	w.judgeKubeadm(name, before, after)
	if w.shift != nil {
		w.judgeInstall(name, before, after)
		w.judgeReboots(name, before, after)
	}
	w.judgeConsent(name, p.commitFor("edge"), before, after)
	w.judgeStages(name, p, before, after)
	switch f {
	case killAfter:
		p.kill()
		return errKilled
	case lostReply:
		return io.ErrUnexpectedEOF
	case staleList:
		p.mu.Lock()
		p.staleUntil = time.Now().Add(badListingTime)
		p.mu.Unlock()
	case suspend:
		p.mu.Lock()
		p.wakes = time.Now().Add(5 * time.Minute)
		p.mu.Unlock()
	case partialList:
		w.hideHalf(badListingTime, name)
	case slowReply:
		w.mu.Unlock()
		defer w.mu.Lock()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(slowReplyTime):
		}
	}
	return err
}

// A link is a process's way to one site.
type link struct {
	*process
	site string
}

func (l link) RoundTrip(r *http.Request) (response *http.Response, err error) {
	p := l.process
	p.sleep(latency)
	defer p.sleep(0)
	if p.dead.Load() {
		return nil, errKilled
	}
	if l.site == "west" && p.world.westDown.Load() {
		return nil, syscall.ECONNREFUSED
	}
	var body []byte
	if r.Body != nil {
		body, err = io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		if p.world.misdirected.Load() && strings.HasSuffix(r.URL.Path, "/auth/tokens") {
			body = bytes.ReplaceAll(body, []byte(`"name":"lab"`), []byte(`"name":"lab-small"`))
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	if !(sandbox.Request{Method: r.Method, Path: r.URL.Path}).IsWrite() {
		return p.read(l.site, r)
	}
	err = p.write(r.Context(), p.world.nameOf(r, body), func() (err error) {
		response, err = p.world.cloud.Transport().RoundTrip(r) //nolint:bodyclose // The caller closes it.
		p.world.noteImage(body)
		p.world.noteStored(r, body, response)
		p.world.stages.noteRecord(body, response)
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// sleep also lasts for as long as the process is suspended.
func (p *process) sleep(d time.Duration) {
	p.mu.Lock()
	wakes := p.wakes
	p.mu.Unlock()
	time.Sleep(max(d, time.Until(wakes)))
}

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// read gives a listing its previous answer again while listings are stale.
func (p *process) read(site string, r *http.Request) (*http.Response, error) {
	response, err := p.world.cloud.Transport().RoundTrip(r)
	if err != nil || r.Method != http.MethodGet || response.StatusCode != http.StatusOK || uuidPattern.MatchString(r.URL.Path) {
		return response, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	listing := site + " " + r.URL.String() // Two projects answer at one URL.
	body, known := p.replies[listing]
	if !known || !time.Now().Before(p.staleUntil) {
		body, err = io.ReadAll(response.Body)
		p.replies[listing] = body
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, err
}
