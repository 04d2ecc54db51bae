package forgetest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// latest returns the last status of each of a commit's contexts.
func (h *Host) latest(commit string, same func(a, b string) bool) (latest []Status) {
	for _, s := range h.posts {
		if s.Commit == commit {
			latest = append(slices.DeleteFunc(latest, func(other Status) bool { return same(other.Context, s.Context) }), s)
		}
	}
	return latest
}

func (h *Host) routeGitHub() {
	base := "/api/v3/repos/" + h.repository
	h.mux.HandleFunc("GET "+base+"/commits/{sha}/status", func(w http.ResponseWriter, r *http.Request) {
		answer(w, http.StatusOK, map[string][]Status{"statuses": page(r, h.latest(r.PathValue("sha"), strings.EqualFold), "per_page", 30, 100)})
	})
	h.mux.HandleFunc("POST "+base+"/statuses/{sha}", func(w http.ResponseWriter, r *http.Request) {
		s, ok := decode[Status](r)
		s.Commit = r.PathValue("sha")
		earlier := slices.DeleteFunc(slices.Clone(h.posts), func(other Status) bool {
			return other.Commit != s.Commit || !strings.EqualFold(other.Context, s.Context)
		})
		switch {
		case !ok || badLink(s.Link) || !slices.Contains([]string{"error", "failure", "pending", "success"}, s.State):
			refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		case utf8.RuneCountInString(s.Description) > 140:
			refuse(w, http.StatusUnprocessableEntity, "description is too long (maximum is 140 characters)")
		case strings.ContainsFunc(s.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 }):
			refuse(w, http.StatusUnprocessableEntity, "description doesn't accept 4-byte Unicode")
		case len(earlier) == 1000:
			refuse(w, http.StatusUnprocessableEntity, "this commit and context have all the statuses that they may")
		default:
			h.posts = append(h.posts, s)
			answer(w, http.StatusCreated, s)
		}
	})
}

// routeGitea differs from GitHub in its paging, in the name of the state, and in that case counts.
func (h *Host) routeGitea() {
	base := "/api/v1/repos/" + h.repository
	h.mux.HandleFunc("GET "+base+"/commits/{sha}/status", func(w http.ResponseWriter, r *http.Request) {
		var statuses []map[string]string
		for _, s := range page(r, h.latest(r.PathValue("sha"), func(a, b string) bool { return a == b }), "limit", 30, 50) {
			statuses = append(statuses, map[string]string{"status": s.State, "context": s.Context, "description": s.Description, "target_url": s.Link})
		}
		answer(w, http.StatusOK, map[string][]map[string]string{"statuses": statuses})
	})
	h.mux.HandleFunc("POST "+base+"/statuses/{sha}", func(w http.ResponseWriter, r *http.Request) {
		s, ok := decode[Status](r)
		if s.Commit = r.PathValue("sha"); !ok {
			refuse(w, http.StatusUnprocessableEntity, "the body is not JSON")
			return
		}
		h.posts = append(h.posts, s)
		answer(w, http.StatusCreated, map[string]string{"status": s.State})
	})
}
