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

// A client speaks JSON to one API server. client-go gives it its transport and no more:
// the typed clients would slow planctl's build and its start.
type client struct {
	config *rest.Config
	server *url.URL
	http   *http.Client
	// expires is when the credentials do, or zero.
	expires time.Time
}

func newClient(config *rest.Config) (*client, error) {
	c, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	return &client{config: c.Config, server: c.Server, expires: c.Expires, http: c.HTTP}, nil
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
func (c *client) do(ctx context.Context, r request, into any) (now time.Time, err error) {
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

func (c *client) url(path string, query url.Values) string {
	target := *c.server
	target.Path, target.RawQuery = strings.TrimSuffix(target.Path, "/")+path, query.Encode()
	return target.String()
}

func (c *client) send(ctx context.Context, r request) error {
	_, err := c.do(ctx, r, nil)
	return err
}

func get[T any](ctx context.Context, c *client, path string) (object T, err error) {
	_, err = c.do(ctx, request{path: path}, &object)
	return object, err
}

// list returns all pages of a collection, or an error.
func list[T any](ctx context.Context, c *client, r request) (all []T, now time.Time, err error) {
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

// patch merges a change into an object. With a UID or a resourceVersion in it, no other will do.
func (c *client) patch(ctx context.Context, path string, change doc) error {
	return c.send(ctx, request{method: http.MethodPatch, path: path, contentType: "application/merge-patch+json", body: change})
}

// remove deletes the object with a UID. That it is gone, or has a successor, is no error.
func (c *client) remove(ctx context.Context, path, uid string) error {
	err := c.send(ctx, request{method: http.MethodDelete, path: path, body: doc{"preconditions": doc{"uid": uid}}})
	if notFound(err) || statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

// apply is a server-side apply that takes its fields over from any other manager.
func (c *client) apply(ctx context.Context, path string, object any) error {
	return c.send(ctx, request{
		method: http.MethodPatch, path: path, contentType: "application/apply-patch+yaml", body: object,
		query: url.Values{"fieldManager": {"planctl"}, "force": {"true"}, "fieldValidation": {"Strict"}},
	})
}

// diagnose says what a failed request means. An outage may end by itself, and the rest needs a person.
func (c *client) diagnose(err error, now time.Time) (text string, outage bool) {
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
