package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
)

// An API is this package's client, for others that speak to an API server. Its errors say what
// a failure means.
type API struct{ client *client }

// NewAPI does not use the network.
func NewAPI(config *rest.Config) (*API, error) {
	c, err := newClient(config)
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
