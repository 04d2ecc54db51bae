// Package forgetest stands in for the commit status APIs of GitHub, GitLab and Gitea, with the rules that each enforces.
package forgetest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
)

// A Status is one that a host has accepted.
type Status struct {
	Commit      string `json:"-"`
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	Link        string `json:"target_url"`
}

// A Host has one repository, whose default branch is main, and any commit.
type Host struct {
	repository, token string
	mux               *http.ServeMux

	mu        sync.Mutex
	posts     []Status
	requests  int
	intercept func(http.ResponseWriter, *http.Request, http.Handler)
	pipelines []pipeline
	jobs      []*job
}

// New returns a host of the kind "github", "gitlab" or "gitea", with its API where a self-hosted one has it.
func New(kind, repository, token string) *Host {
	h := &Host{repository: repository, token: token, mux: http.NewServeMux()}
	map[string]func(){"github": h.routeGitHub, "gitlab": h.routeGitLab, "gitea": h.routeGitea}[kind]()
	return h
}

// Intercept puts a function before the API, or with nil takes it away.
func (h *Host) Intercept(f func(w http.ResponseWriter, r *http.Request, api http.Handler)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = f
}

// Posts returns all that were accepted, in their order.
func (h *Host) Posts() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.posts)
}

// Requests counts all so far.
func (h *Host) Requests() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests
}

func (h *Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.requests++
	intercept := h.intercept
	h.mu.Unlock()
	if intercept != nil {
		intercept(w, r, http.HandlerFunc(h.serveAPI))
	} else {
		h.serveAPI(w, r)
	}
}

func (h *Host) serveAPI(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer "+h.token {
		refuse(w, http.StatusUnauthorized, "Bad credentials: "+r.Header.Get("Authorization"))
		return
	}
	h.mux.ServeHTTP(w, r)
}

func answer[Body any](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // An error means that the client has gone.
}

func refuse(w http.ResponseWriter, code int, message string) {
	answer(w, code, map[string]string{"message": message})
}

func decode[Body any](r *http.Request) (body Body, ok bool) {
	ok = r.Header.Get("Content-Type") == "application/json" && json.NewDecoder(r.Body).Decode(&body) == nil
	return body, ok
}

// page returns the items that the request asks for, by the parameter that gives a page's size.
func page[Item any](r *http.Request, items []Item, parameter string, usual, most int) []Item {
	size, err := strconv.Atoi(r.FormValue(parameter))
	if err != nil {
		size = usual
	}
	number, _ := strconv.Atoi(r.FormValue("page"))
	size = min(size, most)
	from := min(max(number-1, 0)*size, len(items))
	return append([]Item{}, items[from:min(from+size, len(items))]...)
}

func badLink(link string) bool {
	u, err := url.Parse(link)
	return link != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https")
}
