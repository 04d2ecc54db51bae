package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"
)

// A pipeline's ID is its index and one.
type pipeline struct{ commit, ref string }

type job struct {
	ID          int    `json:"id"`
	Pipeline    int    `json:"pipeline_id"`
	Commit      string `json:"sha"`
	Ref         string `json:"ref"`
	Name        string `json:"name"`
	Status      string `json:"status"`
	Description string `json:"description"`
	retried     bool
}

type jobRequest struct {
	Status
	Name, Ref string
	Pipeline  int `json:"pipeline_id"`
}

// AddPipeline starts one on GitLab, as a push or a schedule does.
func (h *Host) AddPipeline(commit, ref string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pipelines = append(h.pipelines, pipeline{commit, ref})
}

// Jobs returns those that GitLab shows, as "PIPELINE REF STATUS".
func (h *Host) Jobs() (jobs []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range h.jobs {
		if !j.retried {
			jobs = append(jobs, fmt.Sprint(j.Pipeline, " ", j.Ref, " ", j.Status))
		}
	}
	return jobs
}

func (h *Host) routeGitLab() {
	route := func(method, path string, handle http.HandlerFunc) {
		h.mux.HandleFunc(method+" /api/v4/projects/{id}"+path, func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("id") != h.repository {
				refuse(w, http.StatusNotFound, "404 Project Not Found")
				return
			}
			handle(w, r)
		})
	}
	route(http.MethodGet, "", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]string{"default_branch": "main"})
	})
	route(http.MethodGet, "/repository/commits/{sha}/statuses", func(w http.ResponseWriter, r *http.Request) {
		answer(w, http.StatusOK, page(r, slices.DeleteFunc(slices.Clone(h.jobs), func(j *job) bool {
			return j.retried || cmp.Or(r.FormValue("stage"), "external") != "external" ||
				j.Commit != r.PathValue("sha") || j.Name != cmp.Or(r.FormValue("name"), j.Name)
		}), "per_page", 20, 100))
	})
	route(http.MethodPost, "/statuses/{sha}", h.postJob)
}

func (h *Host) postJob(w http.ResponseWriter, r *http.Request) {
	s, ok := decode[jobRequest](r)
	s.Commit, s.Context = r.PathValue("sha"), cmp.Or(s.Name, s.Context, "default")
	if !ok || badLink(s.Link) || max(utf8.RuneCountInString(s.Description), len(s.Link)) > 255 ||
		!slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, s.State) {
		refuse(w, http.StatusBadRequest, "a parameter is invalid")
		return
	}
	id := h.pipelineFor(s)
	if id == 0 {
		refuse(w, http.StatusNotFound, "404 Pipeline for pipeline_id, sha and ref Not Found")
		return
	}
	i := slices.IndexFunc(h.jobs, func(j *job) bool { return !j.retried && j.Pipeline == id && j.Name == s.Context })
	switch live := i >= 0 && (h.jobs[i].Status == "pending" || h.jobs[i].Status == "running"); {
	case live && (s.State == "pending" || s.State == h.jobs[i].Status):
		refuse(w, http.StatusBadRequest, "Cannot transition status from :"+h.jobs[i].Status)
		return
	case !live:
		if i >= 0 {
			h.jobs[i].retried = true
		}
		i = len(h.jobs)
		h.jobs = append(h.jobs, &job{ID: i + 1, Pipeline: id, Commit: s.Commit, Ref: h.pipelines[id-1].ref, Name: s.Context})
	}
	h.jobs[i].Status, h.jobs[i].Description = s.State, s.Description
	h.posts = append(h.posts, s.Status)
	answer(w, http.StatusCreated, h.jobs[i])
}

// pipelineFor returns the newest that matches, or else makes one, unless one was named.
func (h *Host) pipelineFor(s jobRequest) int {
	for i, p := range slices.Backward(h.pipelines) {
		if p.commit == s.Commit && p.ref == cmp.Or(s.Ref, p.ref) && i+1 == cmp.Or(s.Pipeline, i+1) {
			return i + 1
		}
	}
	if s.Pipeline != 0 {
		return 0
	}
	h.pipelines = append(h.pipelines, pipeline{s.Commit, cmp.Or(s.Ref, "any-branch")})
	return len(h.pipelines)
}
