package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
)

const pageSize = "500"

// A rawClient speaks JSON to one API server, for an API.
type rawClient struct {
	config *rest.Config
	server *url.URL
	http   *http.Client
	// expires is when the credentials do, or zero.
	expires time.Time
}

func newRawClient(config *rest.Config) (*rawClient, error) {
	c, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	return &rawClient{config: c.Config, server: c.Server, expires: c.Expires, http: c.HTTP}, nil
}

// A request is one call. It is a GET unless it says otherwise, and its body is JSON.
type request struct {
	method, path        string
	query               url.Values
	contentType, accept string
	body                any
}

// An apiError is an answer other than 2xx.
type apiError struct {
	code    int
	Message string
	Reason  string
	Details struct{ Causes []struct{ Field string } }
}

func (e *apiError) Error() string {
	return fmt.Sprintf("%.400s (%d)", cmp.Or(e.Message, http.StatusText(e.code)), e.code)
}

// statusOf returns the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*apiError](err); ok {
		return answer.code
	}
	return 0
}

func notFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// do makes a request and decodes its answer. It returns the time by the server's clock.
func (c *rawClient) do(ctx context.Context, r request, into any) (now time.Time, err error) {
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return now, err
		}
	}
	call, err := http.NewRequestWithContext(ctx, r.method, c.url(r.path, r.query), bytes.NewReader(body))
	if err != nil {
		return now, err
	}
	call.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	call.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	response, err := c.http.Do(call)
	if err != nil {
		return now, errors.Unwrap(err) // Without the URL.
	}
	defer response.Body.Close()
	now, _ = http.ParseTime(response.Header.Get("Date"))
	if response.StatusCode/100 != 2 {
		failure := &apiError{code: response.StatusCode}
		_ = json.NewDecoder(response.Body).Decode(failure) // A proxy's page leaves just the code.
		return now, failure
	}
	if into == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return now, err
	}
	return now, json.NewDecoder(response.Body).Decode(into)
}

func (c *rawClient) url(path string, query url.Values) string {
	target := *c.server
	target.Path, target.RawQuery = strings.TrimSuffix(target.Path, "/")+path, query.Encode()
	return target.String()
}

func (c *rawClient) send(ctx context.Context, r request) error {
	_, err := c.do(ctx, r, nil)
	return err
}

// list returns all pages of a collection, or an error.
func list[T any](ctx context.Context, c *rawClient, r request) (all []T, now time.Time, err error) {
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set("limit", pageSize)
	for {
		var page struct {
			Kind     string
			Metadata struct{ Continue string }
			Items    []T
		}
		if now, err = c.do(ctx, r, &page); err != nil {
			return nil, now, err
		}
		if page.Kind == "" {
			return nil, now, errors.New("what answers is no Kubernetes API")
		}
		if all = append(all, page.Items...); page.Metadata.Continue == "" {
			return all, now, nil
		}
		r.query.Set("continue", page.Metadata.Continue)
	}
}

// A doc is JSON on its way to the server. In a patch, nil removes a field.
type doc = map[string]any

// remove deletes the object with a UID. That it is gone, or has a successor, is no error.
func (c *rawClient) remove(ctx context.Context, path, uid string) error {
	err := c.send(ctx, request{method: http.MethodDelete, path: path, body: doc{"preconditions": doc{"uid": uid}}})
	if notFound(err) || statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

// diagnose says what a failed request means. An outage may end by itself, and the rest needs a person.
func (c *rawClient) diagnose(err error, now time.Time) (text string, outage bool) {
	api := "the Kubernetes API at " + c.server.Host
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized && !c.expires.IsZero() && c.expires.Before(now):
		return fmt.Sprintf("%s refuses the credentials, which expired on %s: renew the kubeconfig", api, c.expires.UTC().Format(time.DateOnly)), false
	case status == http.StatusUnauthorized:
		return api + " refuses the credentials: check that the kubeconfig is this cluster's", false
	case status == http.StatusForbidden:
		return fmt.Sprintf("%s denies access: %v", api, err), false
	case untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch) || op != nil && op.Op == "remote error":
		return fmt.Sprintf("TLS fails with %s: %v; check the kubeconfig's server and certificates", api, err), false
	case op != nil:
		err = op.Err // The local port would make each message a new one.
	}
	return fmt.Sprintf("%s does not answer: %v", api, err), true
}

// An API is a client for others that speak to an API server. Its errors say what
// a failure means.
type API struct{ client *rawClient }

// NewAPI does not use the network.
func NewAPI(config *rest.Config) (*API, error) {
	c, err := newRawClient(config)
	return &API{c}, err
}

// A Failure is the error of a request to an API.
type Failure struct {
	// Status is that of the answer, or 0 without one.
	Status int
	text   string
}

func (f *Failure) Error() string { return f.text }

// Status returns the HTTP status behind an API's error, or 0.
func Status(err error) int {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Status
	}
	return 0
}

func (a *API) explain(err error) error {
	if err == nil {
		return nil
	}
	failure := &Failure{Status: statusOf(err), text: err.Error()}
	if text, outage := a.client.diagnose(err, time.Now()); !outage || failure.Status == 0 {
		failure.text = text
	}
	return failure
}

// Get reads one object.
func (a *API) Get(ctx context.Context, path string, into any) (found bool, err error) {
	if _, err = a.client.do(ctx, request{path: path}, into); notFound(err) {
		return false, nil
	}
	return err == nil, a.explain(err)
}

// Write sends an object, or for a PATCH a JSON patch, and decodes the answer unless into is nil.
func (a *API) Write(ctx context.Context, method, path string, body, into any) error {
	r := request{method: method, path: path, body: body}
	if method == http.MethodPatch {
		r.contentType = "application/json-patch+json"
	}
	_, err := a.client.do(ctx, r, into)
	return a.explain(err)
}

// Remove deletes the object with a UID. That it is gone, or has a successor, is no error.
func (a *API) Remove(ctx context.Context, path, uid string) error {
	return a.explain(a.client.remove(ctx, path, uid))
}

// A Query selects from a collection.
type Query struct {
	Path, Labels string
	// MetadataOnly leaves the rest of each object, such as a Secret's data, on the server.
	MetadataOnly bool
}

// List returns all pages of a collection, and the time by the server's clock.
func List[T any](ctx context.Context, a *API, q Query) ([]T, time.Time, error) {
	r := request{path: q.Path, query: url.Values{"labelSelector": {q.Labels}}}
	if q.MetadataOnly {
		r.accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	}
	all, now, err := list[T](ctx, a.client, r)
	return all, now, a.explain(err)
}

// Close ends the connections that are not in use.
func (a *API) Close() { a.client.http.CloseIdleConnections() }
