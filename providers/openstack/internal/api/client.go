// Package api sends requests to the services of one OpenStack project. It owns the
// token, timeouts, retries, paging and the wording of errors, and knows no resource.
//
// gophercloud logs in, carries each request and builds the bodies of writes, but its service
// functions are not called. Its pager holds each page as untyped JSON and decodes that again into
// structs with every field, and it follows the next link to whatever host that names. Lists are
// most of a pass's work, so List decodes only the fields in use, as they arrive, and takes only the
// link's marker. And a write must never be repeated unless it is proved to have had no effect, or
// a node gets two VMs. gophercloud's errors do not say which failures prove that, so Do sorts
// each into refused and unknown, and retries by that.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

const (
	requestTimeout = time.Minute
	// postTimeout is longer, as a busy cloud goes on with a create that was given up, and a second would be a duplicate.
	postTimeout = 5 * time.Minute
	// maxReads bounds the tries of a GET that gets no answer or a 5xx.
	maxReads = 3
	// maxThrottled bounds the tries of any request that gets a 429, and maxWait the pause before each.
	maxThrottled = 5
	maxWait      = 30 * time.Second
)

// Config says how to reach a project.
type Config struct {
	// Credentials is called for each login, so that a rotated password is picked up.
	Credentials func() (gophercloud.AuthOptions, error)
	// Source tells a person where the credentials are: `cloud "lab" in clouds.yaml`.
	Source   string
	Endpoint gophercloud.EndpointOpts
	// Project, if set, is the only project that a token may be for.
	Project   string
	Transport http.RoundTripper
	// CA holds the certificates that Transport trusts in place of the system's, as PEM.
	CA []byte
	// Reader, if set, is a second login to the cloud, whose tokens are for nodes.
	Reader    *Client
	OnRequest func(service string, status int, took time.Duration)
}

// A Client is safe for concurrent use. It logs in at its first request.
type Client struct {
	config Config
	// lock guards session. It is a channel so that waiting for it can be cancelled.
	lock    chan struct{}
	session *Session
	// clocks holds the time of the last Date header, by Service.
	clocks sync.Map
}

// New returns a client without using the network.
func New(config Config) *Client {
	return &Client{config: config, lock: make(chan struct{}, 1)}
}

// Reader returns that of the Config.
func (c *Client) Reader() *Client { return c.config.Reader }

// A Body builds the JSON of a write. The To...Map methods of gophercloud's options are Bodies.
type Body func() (map[string]any, error)

// BodyOf is for a call whose options have no such method. It takes a struct or a slice of
// structs, and wraps that in the member name, unless that is empty.
func BodyOf[T any](name string, options T) Body {
	return func() (map[string]any, error) { return gophercloud.BuildRequestBody(options, name) }
}

// A Request is one call to a service.
type Request struct {
	Method string
	URL    URL
	// Body, if set, is sent as JSON.
	Body Body
	// Data is sent as it is, in place of Body. Header may give it another Content-Type than that of bytes.
	Data []byte
	// Reply, if set, receives the JSON of the answer.
	Reply any
	// Download, if set, receives the answer as it is.
	Download *[]byte
	// read, if set, takes the answer as it arrives, and reports whether it is as expected.
	// It is called again when the request is.
	read func(io.Reader) bool
	// Header adds to the headers that every request has.
	Header map[string]string
}

// Get reads a URL into reply.
func (c *Client) Get(ctx context.Context, at URL, reply any) error {
	return c.Do(ctx, Request{Method: http.MethodGet, URL: at, Reply: reply})
}

// Post sends body to a URL. The reply may be nil.
func (c *Client) Post(ctx context.Context, at URL, body Body, reply any) error {
	return c.Do(ctx, Request{Method: http.MethodPost, URL: at, Body: body, Reply: reply})
}

// Put sends body to a URL.
func (c *Client) Put(ctx context.Context, at URL, body Body) error {
	return c.Do(ctx, Request{Method: http.MethodPut, URL: at, Body: body})
}

// Delete removes what is at a URL, and reports whether it was absent already.
func (c *Client) Delete(ctx context.Context, at URL) (absent bool, err error) {
	err = c.Do(ctx, Request{Method: http.MethodDelete, URL: at})
	if Status(err) == http.StatusNotFound {
		return true, nil
	}
	return false, err
}

// Do sends a request. A write is sent again only after a 401 or a 429, which prove
// that it had no effect.
func (c *Client) Do(ctx context.Context, request Request) error {
	session, err := c.Session(ctx)
	if err != nil {
		return err
	}
	send := func() error {
		return retry(ctx, request.Method == http.MethodGet, func() error { return c.send(ctx, session, request) })
	}
	if err := send(); Status(err) != http.StatusUnauthorized {
		return err
	}
	session, err = c.renew(ctx, session)
	if err != nil {
		return err
	}
	return send()
}

// Clock returns the time that a service gave in its last answer, or zero.
func (c *Client) Clock(service Service) time.Time {
	value, _ := c.clocks.Load(service)
	now, _ := value.(time.Time)
	return now
}

// retry calls try until it succeeds, or fails in a way that another call cannot fix.
func retry(ctx context.Context, repeatable bool, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		failure, ok := errors.AsType[*requestError](err)
		if !ok {
			return err
		}
		wait := 100 * time.Millisecond << tries
		switch {
		case failure.status == http.StatusTooManyRequests && tries < maxThrottled && failure.retryAfter <= maxWait:
			wait = max(wait, failure.retryAfter)
		case repeatable && failure.transient() && tries < maxReads:
		default:
			return err
		}
		select {
		case <-time.After(wait + rand.N(wait/4)):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *Client) send(ctx context.Context, session *Session, request Request) error {
	service := request.URL.service
	base, found := session.endpoints[service]
	if !found {
		return Refusal("%s", session.Lacks(service))
	}
	options := &gophercloud.RequestOpts{
		KeepResponseBody: true, MoreHeaders: service.headers(),
		OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent},
	}
	switch {
	case request.Data != nil:
		options.RawBody = bytes.NewReader(request.Data)
		options.MoreHeaders["Content-Type"] = "application/octet-stream"
	case request.Body != nil:
		body, err := request.Body()
		if err != nil {
			return Refusal("cannot build the request to %s: %s", service.Name, Sentence(err.Error()))
		}
		options.JSONBody = body
	}
	maps.Copy(options.MoreHeaders, request.Header)
	timeout := requestTimeout
	if request.Method == http.MethodPost {
		timeout = postTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := session.client.Request(context.WithValue(ctx, serviceKey{}, service), request.Method, base+request.URL.String(), options)
	if err != nil {
		return explain(service, base, err, session.client.Token())
	}
	defer response.Body.Close()
	body := &watchedBody{Reader: response.Body}
	switch expected := request.take(body); {
	case body.err != nil:
		return explain(service, base, body.err)
	case !expected:
		return unexpected(service)
	}
	return nil
}

// take hands an answer to the caller, and reports whether it is as expected.
func (r Request) take(answer io.Reader) bool {
	if r.read != nil {
		return r.read(answer)
	}
	body, err := io.ReadAll(answer)
	if r.Download != nil {
		*r.Download = body
	}
	return err == nil && (r.Reply == nil || json.Unmarshal(body, r.Reply) == nil)
}

// A watchedBody tells an answer that broke off, which is worth another try, from one that makes no sense.
type watchedBody struct {
	io.Reader
	err error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		b.err = cmp.Or(b.err, err)
	}
	return n, err
}

type serviceKey struct{}

// meter is the transport under gophercloud: it reports each request and reads the cloud's clock.
type meter struct{ *Client }

func (m meter) RoundTrip(request *http.Request) (*http.Response, error) {
	service, _ := request.Context().Value(serviceKey{}).(Service)
	start, status := time.Now(), 0
	response, err := m.config.Transport.RoundTrip(request)
	if err == nil {
		status = response.StatusCode
		if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			m.clocks.Store(service, now)
		}
	}
	if m.config.OnRequest != nil {
		m.config.OnRequest(service.Type, status, time.Since(start))
	}
	return response, err
}

// retryAfter reads a Retry-After header, which holds seconds or a date.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(now)
	}
	return time.Until(until)
}
