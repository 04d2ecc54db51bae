package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// The services, as Request.Service names them. Each is also its path prefix.
const (
	Identity     = "identity"
	Compute      = "compute"
	Network      = "network"
	Volume       = "volume"
	Image        = "image"
	LoadBalancer = "load-balancer"
	DNS          = "dns"
)

// call is one request being served, with the cloud locked.
type call struct {
	*Cloud
	request *http.Request
	service string
	query   url.Values
	body    []byte
	token   *token
	project *project
	micro   int // the minor part of Nova's or Cinder's microversion
	out     reply

	changing *octaviaHeader // the load balancer that this request has made pending
}

type callKey struct{}

// handler returns a value to send as JSON, raw bytes, or nil for no body.
type handler func(*call) (any, error)

// object is the envelope of a reply, or a part of one that nothing stores.
type object map[string]any

// router adds routes below one path.
type router struct {
	mux    *http.ServeMux
	prefix string
}

// routes is shared by all clouds, which keeps New cheap.
var routes = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	routeVersions(router{mux, ""})
	routeKeystone(router{mux, "/identity/v3"})
	routeNova(router{mux, "/compute/v2.1"})
	routeNeutron(router{mux, "/network/v2.0"})
	routeCinder(router{mux, "/volume/v3/{project}"})
	routeGlance(router{mux, "/image/v2"})
	routeOctavia(router{mux, "/load-balancer/v2/lbaas"})
	routeOctavia(router{mux, "/load-balancer/v2.0/lbaas"})
	router{mux, "/load-balancer/v2.0"}.handle("GET /quotas/{id}", 200, balancerQuotas)
	routeDesignate(router{mux, "/dns/v2"})
	return mux
})

// open adds a route, "METHOD /path", that needs no token. status is that of a success.
func (r router) open(route string, status int, handle handler) {
	method, path, _ := strings.Cut(route, " ")
	r.mux.HandleFunc(method+" "+r.prefix+path, func(_ http.ResponseWriter, request *http.Request) {
		q := request.Context().Value(callKey{}).(*call)
		q.request, q.out.status = request, status
		result, err := handle(q)
		if err != nil {
			q.refuse(err)
			return
		}
		q.send(result)
	})
}

// handle adds a route for a project's member.
func (r router) handle(route string, status int, handle handler) {
	r.open(route, status, func(q *call) (any, error) {
		for _, check := range []func() error{q.checkSize, q.authenticate, q.negotiate} {
			if err := check(); err != nil {
				return nil, err
			}
		}
		if q.service == Network {
			q.ensureDefaultGroup(q.project)
		}
		return handle(q)
	})
}

// on makes a handler of a function of the resource that the path's {id} names.
func on[R record](in func(*Cloud) *table[R], handle func(*call, R) (any, error)) handler {
	return func(q *call) (any, error) {
		r, err := in(q.Cloud).find(q.project, q.param("id"))
		if err != nil {
			return nil, err
		}
		return handle(q, r)
	}
}

func (q *call) checkSize() error {
	if (q.service == Compute || q.service == Volume) && len(q.body) > 112<<10 {
		return fail(413, "Request is too large. Larger than %d", 112<<10)
	}
	return nil
}

func (q *call) send(result any) {
	switch result := result.(type) {
	case nil:
	case []byte:
		q.out.header.Set("Content-Type", "application/octet-stream")
		q.out.body = result
	default:
		body, err := json.Marshal(result)
		if err != nil {
			panic(err) // every reply is built from this package's own types
		}
		q.out.header.Set("Content-Type", "application/json")
		q.out.body = body
	}
}

func (q *call) param(name string) string { return q.request.PathValue(name) }

// url makes a path absolute, with the host by which the client came.
func (q *call) url(path string) string {
	scheme := "http"
	if q.request.TLS != nil {
		scheme = "https"
	}
	return cmp.Or(q.request.URL.Scheme, scheme) + "://" + cmp.Or(q.request.Host, q.request.URL.Host) + path
}

// decode reads the body's member key, or the whole body for "", and ignores unknown fields.
func (q *call) decode(key string, into any) error {
	raw, err := q.member(key)
	if err != nil {
		return err
	}
	return invalidInput(json.Unmarshal(raw, into))
}

// decodeStrictly is decode for the APIs that refuse unknown fields.
func (q *call) decodeStrictly(key string, into any) error {
	raw, err := q.member(key)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	return invalidInput(decoder.Decode(into))
}

func (q *call) member(key string) (json.RawMessage, error) {
	if key == "" {
		return q.body, nil
	}
	var envelope map[string]json.RawMessage
	if err := json.Unmarshal(q.body, &envelope); err != nil {
		return nil, fail(400, "Malformed request body")
	}
	if envelope[key] == nil {
		return nil, fail(400, "'%s' is a required property", key)
	}
	return envelope[key], nil
}

func invalidInput(err error) error {
	if err == nil {
		return nil
	}
	return fail(400, "Invalid input: %v", err)
}

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

func (q *call) selfLink(path string) []link { return []link{{"self", q.url(path)}} }
