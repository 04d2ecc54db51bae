package api

import (
	"maps"
	"net/url"
	"strings"
)

// microversion is the version of Nova's API that every request asks for. It is the first
// that lists the servers of a cell that is down instead of leaving them out.
const microversion = "2.69"

// A Service is one API of the catalog.
type Service struct {
	// Name is for messages, and Type for the catalog and for metrics.
	Name, Type string
	// version is the path segment that the catalog may leave out.
	version string
}

// The services.
var (
	Keystone  = Service{Name: "Keystone", Type: "identity", version: "v3"}
	Nova      = Service{Name: "Nova", Type: "compute"}
	Neutron   = Service{Name: "Neutron", Type: "network", version: "v2.0"}
	Glance    = Service{Name: "Glance", Type: "image", version: "v2"}
	Cinder    = Service{Name: "Cinder", Type: "volume"}
	Octavia   = Service{Name: "Octavia", Type: "load-balancer", version: "v2"}
	Designate = Service{Name: "Designate", Type: "dns", version: "v2"}

	services = []Service{Keystone, Nova, Neutron, Glance, Cinder, Octavia, Designate}
)

// catalogTypes returns the names under which the catalog may list the service, best first.
func (s Service) catalogTypes() []string {
	if s == Cinder {
		return []string{"volumev3", "block-storage", "block-store", "volume"}
	}
	return []string{s.Type}
}

// base returns the URL under which the service's collections lie.
func (s Service) base(endpoint string) string {
	endpoint = strings.TrimRight(endpoint, "/")
	last := endpoint[strings.LastIndexByte(endpoint, '/')+1:]
	if s.version == "" || last == s.version || last == s.version+".0" {
		return endpoint
	}
	return endpoint + "/" + s.version
}

func (s Service) headers() map[string]string {
	if s == Nova {
		return map[string]string{"OpenStack-API-Version": "compute " + microversion, "X-OpenStack-Nova-API-Version": microversion}
	}
	if s == Cinder {
		// The first that extends an attached volume. It is older than microversion.
		return map[string]string{"OpenStack-API-Version": "volume 3.42"}
	}
	return map[string]string{}
}

// A URL is an address within a service. Its segments and query are escaped when it is sent.
type URL struct {
	service  Service
	segments []string
	query    url.Values
}

// At returns the URL of a path within the service.
func (s Service) At(segments ...string) URL {
	return URL{service: s, segments: segments}
}

// With returns the URL with a query parameter set.
func (u URL) With(name string, values ...string) URL {
	query := url.Values{}
	maps.Copy(query, u.query)
	query[name] = values
	u.query = query
	return u
}

func (u URL) String() string {
	var text strings.Builder
	for _, segment := range u.segments {
		text.WriteString("/" + url.PathEscape(segment))
	}
	if len(u.query) > 0 {
		text.WriteString("?" + u.query.Encode())
	}
	return text.String()
}
