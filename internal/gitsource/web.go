package gitsource

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/planctl/planctl/internal/sshclient"
)

// A Location is where a hosted repository is on the web.
type Location struct {
	// Origin has only a scheme and a host. For a repository that is not fetched over HTTP, it is HTTPS on the usual port.
	Origin url.URL
	// Path has no slash at either end, and no .git.
	Path string
	// OverHTTP is true if the repository is fetched from Origin. Only then does Path begin with the one that the host is served under.
	OverHTTP bool
}

// LocationOf reads a repository's URL. An alias of ssh's config gives way to the host that it stands for.
func LocationOf(raw string) (Location, error) {
	endpoint, err := parseURL(raw)
	if err != nil {
		return Location{}, err
	}
	l := Location{Origin: url.URL{Scheme: "https", Host: endpoint.Host}, Path: strings.TrimSuffix(strings.Trim(endpoint.Path, "/"), ".git")}
	switch endpoint.Protocol {
	case "file":
		return Location{}, errors.New("a repository on this machine has no host")
	case "http", "https":
		l.Origin.Scheme, l.OverHTTP = endpoint.Protocol, true
		if endpoint.Port != 0 {
			l.Origin.Host = fmt.Sprintf("%s:%d", endpoint.Host, endpoint.Port)
		}
	case "ssh":
		l.Origin.Host, err = sshclient.HostName(endpoint.Host)
		if strings.Contains(l.Origin.Host, ":") {
			l.Origin.Host = "[" + l.Origin.Host + "]"
		}
	}
	l.Origin.Host = strings.ToLower(l.Origin.Host)
	return l, err
}
