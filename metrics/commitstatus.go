package metrics

import "github.com/prometheus/client_golang/prometheus"

func newCommitStatuses() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "planctl_commit_statuses_total", Help: "Tries to post a commit status, by result: success or error. Only with --commit-status.",
	}, []string{"result"})
}

// ExpectCommitStatuses starts the series at 0, as the first error must show as an increase.
func (c *Collector) ExpectCommitStatuses() {
	c.commitStatuses.WithLabelValues("error").Add(0)
	c.commitStatuses.WithLabelValues("success").Add(0)
}

// CommitStatus counts a try to post a commit status.
func (c *Collector) CommitStatus(err error) { c.commitStatuses.WithLabelValues(result(err)).Inc() }
