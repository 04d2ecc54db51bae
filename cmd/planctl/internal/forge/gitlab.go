package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
)

// gitlab keeps a status as a job in one of the commit's pipelines, and makes a pipeline if there is none.
// A post ends a pending job, or adds one in place of a job that has ended. It refuses pending after pending.
type gitlab struct {
	api
	name, link, ref string
}

const gitlabFailed State = "failed"

const gitlabPageSize = 100

type gitlabJob struct {
	ID          int64
	Status      State
	Description string
	Ref         string
	Pipeline    int64 `json:"pipeline_id"`
}

type gitlabPost struct {
	State       State  `json:"state"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Link        string `json:"target_url,omitempty"`
	Ref         string `json:"ref,omitempty"`
	Pipeline    int64  `json:"pipeline_id,omitempty"`
}

// read returns the newest of the jobs, of which each pipeline may have one. The stage leaves out those of CI.
func (g gitlab) read(ctx context.Context, commit string) (shown, error) {
	var newest gitlabJob
	for page := 1; page <= maxPages; page++ {
		path := fmt.Sprintf("/repository/commits/%s/statuses?stage=external&name=%s&per_page=%d&page=%d", commit, url.QueryEscape(g.name), gitlabPageSize, page)
		jobs, err := get[[]gitlabJob](ctx, g.api, path)
		for _, job := range jobs {
			if job.ID > newest.ID {
				newest = job
			}
		}
		if newest.Status == gitlabFailed {
			newest.Status = Failure
		}
		if len(jobs) < gitlabPageSize {
			return shown{Status{newest.Status, newest.Description}, newest.Pipeline, newest.Ref}, err
		}
	}
	return shown{}, errTooManyPages
}

// post names the old job's pipeline, which would otherwise stay pending once the commit has a newer one.
// It always names a ref: left alone, GitLab takes any branch that has the commit.
func (g gitlab) post(ctx context.Context, commit string, old shown, s Status) error {
	job := gitlabPost{State: s.State, Name: g.name, Description: s.Description, Link: g.link, Ref: cmp.Or(old.ref, g.ref), Pipeline: old.pipeline}
	if s.State == Failure {
		job.State = gitlabFailed
	}
	if job.Ref == "" {
		project, err := get[struct {
			Branch string `json:"default_branch"`
		}](ctx, g.api, "")
		if err != nil {
			return err
		}
		job.Ref = project.Branch
	}
	return post(ctx, g.api, "/statuses/"+commit, job)
}
