package forge

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/planctl/planctl/internal/gitsource"
)

// apiPaths is where each kind serves its API, below the host's own path.
var apiPaths = map[Kind]string{GitHub: "/api/v3", GitLab: "/api/v4", Gitea: "/api/v1"}

// A service is a public host.
type service struct {
	kind Kind
	api  string
}

// services includes the names for SSH on port 443, which serve no API.
var services = map[string]service{
	"github.com":        {GitHub, "api.github.com"},
	"www.github.com":    {GitHub, "api.github.com"},
	"ssh.github.com":    {GitHub, "api.github.com"},
	"gitlab.com":        {GitLab, "gitlab.com"},
	"altssh.gitlab.com": {GitLab, "gitlab.com"},
}

// locate returns the address of the API, and the name that the repository has there.
func locate(kind Kind, repo, stated string) (api *url.URL, repository string, err error) {
	location, err := gitsource.LocationOf(repo)
	if err != nil {
		return nil, "", fmt.Errorf("--commit-status needs the URL of a hosted repository in --repo: %w", err)
	}
	if !fs.ValidPath(location.Path) || !strings.Contains(location.Path, "/") {
		return nil, "", errors.New("--commit-status needs a URL in --repo that ends in OWNER/NAME")
	}
	// GitLab's groups nest, so only a stated API tells them from the host's own path.
	prefix, repository := "", location.Path
	if above := path.Dir(path.Dir(repository)); kind != GitLab && above != "." {
		repository = strings.TrimPrefix(repository, above+"/")
		if location.OverHTTP {
			prefix = "/" + above
		}
	}
	if stated == "" {
		api, err = derivedAPI(kind, location.Origin, prefix)
	} else {
		api, err = statedAPI(stated, location.Origin)
	}
	if err != nil {
		return nil, "", err
	}
	prefix = strings.TrimSuffix(strings.TrimRight(api.Path, "/"), apiPaths[kind])
	api.Path, api.RawPath = prefix+apiPaths[kind], ""
	switch {
	case kind == GitHub && prefix == "" && isGitHubsOwn(api.Hostname()):
		api.Path = ""
	case kind == GitLab && location.OverHTTP:
		repository = strings.TrimPrefix(strings.TrimPrefix("/"+repository, prefix+"/"), "/")
	}
	return api, repository, nil
}

func derivedAPI(kind Kind, origin url.URL, prefix string) (*url.URL, error) {
	name := origin.Hostname()
	known, isKnown := services[name]
	if strings.HasSuffix(name, ".ghe.com") {
		known, isKnown = service{GitHub, "api." + name}, true
	}
	switch {
	case !isKnown:
		origin.Path = prefix
		return &origin, nil
	case known.kind != kind:
		return nil, fmt.Errorf("--repo is on %s; write --commit-status %s", name, known.kind)
	}
	return &url.URL{Scheme: "https", Host: known.api}, nil
}

// isGitHubsOwn reports whether a host has nothing but the API, unlike an Enterprise Server.
func isGitHubsOwn(host string) bool {
	return host == "api.github.com" || strings.HasPrefix(host, "api.") && strings.HasSuffix(host, ".ghe.com")
}

// statedAPI allows clear text only where it stays on this machine, or goes where Git's does already.
func statedAPI(stated string, origin url.URL) (*url.URL, error) {
	api, ok := parseWebURL(stated)
	if !ok {
		return nil, errors.New("--commit-status-api takes a URL such as https://git.example.com/api/v4, with no login or query")
	}
	address, _ := netip.ParseAddr(api.Hostname()) // A name is not loopback.
	local := address.IsLoopback() || api.Hostname() == "localhost"
	if api.Scheme == "http" && !local && (origin.Scheme != "http" || origin.Host != api.Host) {
		return nil, errors.New("--commit-status-api would send the token in the clear; begin it with https://")
	}
	return api, nil
}

// parseWebURL refuses the parts of a URL that may hold a secret. Its callers do not quote it either.
func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, false
	}
	u.Host = strings.ToLower(u.Host)
	return u, true
}
