package sandbox

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
)

// Request is one request that reached the cloud.
type Request struct {
	Method  string
	Service string // Identity, Compute, Network, Volume, Image, LoadBalancer or DNS
	Path    string // whole, as in "/compute/v2.1/servers/detail"
	Query   url.Values
	Status  int    // 0 in a hook, and where the reply was dropped
	Body    []byte // only in a hook

	console bool // it read a console, as Body told
}

// IsWrite reports whether the request asks for a change. Logging in is none, nor is reading a console.
func (r Request) IsWrite() bool {
	login := r.Method == http.MethodPost && r.Path == "/identity/v3/auth/tokens"
	return !login && !r.readsConsole() && r.Method != http.MethodGet && r.Method != http.MethodHead
}

func (r Request) readsConsole() bool {
	return r.console || bytes.HasPrefix(r.Body, []byte(`{"os-getConsoleOutput"`))
}

func (r Request) String() string {
	return r.Method + " " + (&url.URL{Path: r.Path, RawQuery: r.Query.Encode()}).String()
}

// logLimit bounds the memory of a sandbox that serves a daemon for days.
const logLimit = 1 << 18

func (c *Cloud) note(r Request) {
	if len(c.log) == logLimit {
		c.log = slices.Delete(c.log, 0, logLimit/2)
	}
	r.console, r.Body = r.readsConsole(), nil
	c.log = append(c.log, r)
}

// Requests returns the requests since the last reset, in the order in which
// they were answered. At 262,144 the older half is forgotten.
func (c *Cloud) Requests() []Request {
	defer c.enter()()
	return slices.Clone(c.log)
}

// Writes returns those of Requests that ask for a change.
func (c *Cloud) Writes() []Request {
	return slices.DeleteFunc(c.Requests(), func(r Request) bool { return !r.IsWrite() })
}

// ResetRequests empties the log.
func (c *Cloud) ResetRequests() {
	defer c.enter()()
	c.log = nil
}
