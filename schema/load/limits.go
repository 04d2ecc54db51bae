package load

import (
	"errors"
	"fmt"
	"time"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/child"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// The limits of docs/reference/plans.md. Those on files are in internal/repo.
const (
	maxEvaluationTime = 10 * time.Second
	maxEvaluationMiB  = 1024
	maxClusterNodes   = 10_000
	maxDirectoryNodes = 100_000
	// maxEvaluations is the most that run at once, which bounds their memory together.
	maxEvaluations = 4
	// Once maxRunaways directories of a load are over a limit, the time of the others is divided by timeDivisor.
	maxRunaways = 3
	timeDivisor = 20
)

// unfinished stands for an evaluation that gave no result.
func unfinished(job job, err error) *evaluation {
	const remedy = "look for a comprehension, a range or a recursion that grows too far, or spread the clusters over several folders"
	switch {
	case errors.Is(err, child.ErrTime):
		return overLimit(job, fmt.Sprintf("takes more than %v of processor time to evaluate, the limit for one folder; %s", maxEvaluationTime, remedy))
	case errors.Is(err, child.ErrMemory):
		return overLimit(job, fmt.Sprintf("takes more than %d MiB of memory to evaluate, the limit for one folder; %s", maxEvaluationMiB, remedy))
	}
	return &evaluation{Job: job, Retry: true, Problems: job.fault("could not be evaluated: " + err.Error())}
}

func overLimit(job job, message string) *evaluation {
	return &evaluation{Job: job, OverLimit: true, Problems: job.fault(message)}
}

// fault is a problem of the directory as a whole.
func (j job) fault(message string) []schema.Problem {
	return j.problems(fields.Problem{Position: fields.Position{File: j.Dir}, Message: message})
}

func nodeCount(c *schema.Cluster) (n int) {
	for _, set := range c.Sets {
		n += set.Replicas
	}
	return n
}

func checkNodeCount(p *clusterPlan) {
	nodes, before := nodeCount(p.cluster), p.dir.nodes
	p.dir.nodes += nodes
	switch {
	case nodes > maxClusterNodes:
		p.field.Get("nodes").Errorf("has %d nodes, and a cluster may have %d; lower replicas", nodes, maxClusterNodes)
	case p.dir.nodes > maxDirectoryNodes && before <= maxDirectoryNodes:
		p.field.Errorf("brings the folder's clusters to more than %d nodes, the limit for one folder; lower replicas, or spread the clusters over several folders", maxDirectoryNodes)
	}
}
