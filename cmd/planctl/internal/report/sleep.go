package report

import (
	"time"

	"github.com/planctl/planctl/reconcile"
)

// A sleepDocument is that of a cluster which is powered off, or on its way there or back.
type sleepDocument struct {
	Phase reconcile.SleepPhase `json:"phase"`
	Wakes time.Time            `json:"wakes,omitzero"`
}

// documentSleep returns nil unless the cluster is known to sleep.
func documentSleep(c reconcile.ClusterReport) *sleepDocument {
	if phase := c.SleepPhase(); phase != "" {
		return &sleepDocument{Phase: phase, Wakes: c.Wakes.UTC()}
	}
	return nil
}

// off reports whether no VM is to run, so that counts of what is ready say nothing.
func (s *sleepDocument) off() bool { return s != nil && s.Phase == reconcile.Asleep }

func (s *sleepDocument) String() string {
	if s == nil {
		return "awake"
	}
	until := "until its plan wakes it"
	if !s.Wakes.IsZero() {
		until = "until " + s.Wakes.Format("Mon 2006-01-02 15:04 MST")
	}
	switch s.Phase {
	case reconcile.Stopping:
		return "going to sleep " + until
	case reconcile.Asleep:
		return "asleep " + until
	}
	return string(s.Phase)
}

// SleepPhase is empty unless the cluster is known to sleep.
func (c LiveCluster) SleepPhase() reconcile.SleepPhase {
	if c.Sleep == nil {
		return ""
	}
	return c.Sleep.Phase
}
