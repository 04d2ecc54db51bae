// Package metrics holds planctl's Prometheus collectors.
//
// What describes a cluster or a site is computed from the engine's report at each
// scrape, so its series go when it does.
package metrics

import (
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A Collector receives events as they happen, from any goroutine, and reads the rest
// from a report.
type Collector struct {
	report func() reconcile.Report

	passDuration    prometheus.Histogram
	requests        *prometheus.CounterVec
	requestDuration *prometheus.HistogramVec
	fetches         *prometheus.CounterVec
	fetchDuration   prometheus.Histogram
	commitStatuses  *prometheus.CounterVec

	mu       sync.Mutex
	counters map[string]*clusterCounters
	sites    map[string]bool
	revision reconcile.Revision
	sourceUp bool
	lastRead time.Time
	// evaluating is when the evaluation in progress began, or zero.
	evaluating time.Time
}

var _ prometheus.Collector = (*Collector)(nil)

// clusterCounters are the counters of one cluster.
type clusterCounters struct {
	passes, failedPasses int
	writes               map[outcome]int
}

type outcome struct {
	verb   planner.Verb
	result string
}

// New returns a collector that calls report at each scrape.
func New(report func() reconcile.Report) *Collector {
	buckets := []float64{0.01, 0.05, 0.25, 1, 2.5, 5, 15, 60, 300}
	return &Collector{
		report:   report,
		counters: map[string]*clusterCounters{},
		sites:    map[string]bool{},
		passDuration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "planctl_reconcile_duration_seconds", Help: "Time that one pass over one cluster took.", Buckets: buckets,
		}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "planctl_cloud_requests_total", Help: "Requests to a site, by HTTP status; 0 is no answer.",
		}, []string{"site", "service", "status"}),
		requestDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "planctl_cloud_request_duration_seconds", Help: "Time that a request to a site took.", Buckets: buckets,
		}, []string{"site", "service"}),
		fetches: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "planctl_git_fetches_total", Help: "Polls of the Git repository, by result: success or error.",
		}, []string{"result"}),
		fetchDuration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "planctl_git_fetch_duration_seconds", Help: "Time that a poll of the Git repository took.", Buckets: buckets,
		}),
		commitStatuses: newCommitStatuses(),
	}
}

// Pass counts a pass. It is an Engine's OnPass.
func (c *Collector) Pass(pass reconcile.Pass) {
	c.passDuration.Observe(pass.Duration.Seconds())
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.clusterCounters(pass.Cluster)
	t.passes++
	if pass.Failed {
		t.failedPasses++
	}
}

// Write counts a write. It is an Engine's OnWrite.
func (c *Collector) Write(write reconcile.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clusterCounters(write.Cluster).writes[outcome{write.Action.Verb, result(write.Err)}]++
}

// Request counts a request to a site. The status is 0 when no answer came.
func (c *Collector) Request(site, service string, status int, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sites[site] = true
	c.requests.WithLabelValues(site, service, strconv.Itoa(status)).Inc()
	c.requestDuration.WithLabelValues(site, service).Observe(took.Seconds())
}

// Fetch counts a poll of the Git repository.
func (c *Collector) Fetch(took time.Duration, err error) {
	// The first error must show as an increase, so its series starts at 0.
	c.fetches.WithLabelValues("error").Add(0)
	c.fetches.WithLabelValues(result(err)).Inc()
	c.fetchDuration.Observe(took.Seconds())
}

// Evaluating records that plans have been under evaluation since then. Read ends that.
func (c *Collector) Evaluating(since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evaluating = since
}

// Overdue reports whether an evaluation that began then keeps the daemon behind its source. Zero is none.
func Overdue(since time.Time) bool { return !since.IsZero() && time.Since(since) > 5*time.Second }

// Read records an attempt to read the plans. After an error the last revision is kept.
func (c *Collector) Read(revision reconcile.Revision, err error) {
	report := c.report()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sourceUp, c.evaluating = err == nil, time.Time{}
	if c.sourceUp {
		c.revision, c.lastRead = revision, time.Now()
	}
	// Without this, a daemon that nobody scrapes would keep every name for ever.
	c.prune(report)
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, collector := range c.instruments() {
		collector.Describe(descs)
	}
	for _, s := range allSeries {
		descs <- s.desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, metric := range c.snapshot(c.report()) {
		out <- metric
	}
	for _, collector := range c.instruments() {
		collector.Collect(out)
	}
}

func (c *Collector) instruments() []prometheus.Collector {
	return []prometheus.Collector{c.passDuration, c.requests, c.requestDuration, c.fetches, c.fetchDuration, c.commitStatuses}
}

func (c *Collector) snapshot(report reconcile.Report) scrape {
	var s scrape
	for _, site := range report.Sites {
		s.addSite(site)
	}
	for _, cluster := range report.Clusters {
		s.addCluster(cluster)
	}
	s.addLabels(report.Clusters)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune(report)
	for _, cluster := range report.Clusters {
		s.addCounters(cluster.Cluster, c.clusterCounters(cluster.Cluster))
	}
	s.add(sourceUp, boolValue(c.sourceUp && !Overdue(c.evaluating)))
	s.addTime(sourceEvaluating, c.evaluating)
	s.addTime(sourceLastSuccess, c.lastRead)
	if c.revision.Fleet != nil {
		s.addRevision(c.revision)
	}
	return s
}

func (c *Collector) clusterCounters(cluster string) *clusterCounters {
	if c.counters[cluster] == nil {
		c.counters[cluster] = &clusterCounters{writes: map[outcome]int{}}
	}
	return c.counters[cluster]
}

// prune drops the counters of clusters and sites that have left the report.
func (c *Collector) prune(report reconcile.Report) {
	clusters := make(map[string]bool, len(report.Clusters))
	for _, cluster := range report.Clusters {
		clusters[cluster.Cluster] = true
	}
	maps.DeleteFunc(c.counters, func(name string, _ *clusterCounters) bool { return !clusters[name] })

	sites := make(map[string]bool, len(report.Sites))
	for _, site := range report.Sites {
		sites[site.Name] = true
	}
	for name := range c.sites {
		if !sites[name] {
			c.requests.DeletePartialMatch(prometheus.Labels{"site": name})
			c.requestDuration.DeletePartialMatch(prometheus.Labels{"site": name})
		}
	}
	c.sites = sites
}

func result(err error) string {
	if err != nil {
		return "error"
	}
	return "success"
}
