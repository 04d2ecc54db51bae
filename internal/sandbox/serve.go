package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// reply is an answer that is complete but not yet sent.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

func (r *reply) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}

var errDropped = fmt.Errorf("sandbox dropped the connection: %w", io.ErrUnexpectedEOF)

// ServeHTTP answers a request to any of the services.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := c.exchange(r)
	if err != nil {
		panic(http.ErrAbortHandler) // net/http closes the connection and logs nothing
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // a client that has gone needs no answer
}

// Transport reaches the cloud in memory, whatever host a request names.
func (c *Cloud) Transport() http.RoundTripper { return transport{c} }

type transport struct{ cloud *Cloud }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := t.cloud.exchange(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Status:     strconv.Itoa(answer.status) + " " + http.StatusText(answer.status),
		StatusCode: answer.status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        answer.header,
		Body:          io.NopCloser(bytes.NewReader(answer.body)),
		ContentLength: int64(len(answer.body)),
		Request:       r,
	}, nil
}

// exchange takes a request through the hooks, the service and the log.
func (c *Cloud) exchange(r *http.Request) (*reply, error) {
	body, err := readBody(r)
	err = errors.Join(err, r.Context().Err())
	if err != nil {
		return nil, err
	}
	service, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	request := Request{Method: r.Method, Service: service, Path: r.URL.Path, Query: r.URL.Query(), Body: body}
	fault := c.faultFor(request)
	if !fault.AfterEffect {
		if err := pause(r.Context(), fault.Delay); err != nil {
			return nil, err
		}
	}
	answer := c.answer(r, request, fault)
	if fault.AfterEffect {
		if err := pause(r.Context(), fault.Delay); err != nil {
			return nil, err
		}
	}
	if fault.Drop {
		return nil, errDropped
	}
	answer.header.Set("Date", c.clock().UTC().Format(http.TimeFormat))
	return answer, nil
}

func (c *Cloud) answer(r *http.Request, request Request, fault Fault) *reply {
	defer c.enter()()
	q := &call{Cloud: c, request: r, service: request.Service, query: request.Query, body: request.Body}
	q.out.header = http.Header{}
	if fault.AfterEffect || (fault.Status == 0 && !fault.Drop) {
		routes().ServeHTTP(&q.out, r.WithContext(context.WithValue(r.Context(), callKey{}, q)))
	}
	if fault.Status != 0 {
		q.inject(fault)
	}
	if !fault.Drop {
		request.Status = q.out.status
	}
	c.note(request)
	return &q.out
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	return io.ReadAll(r.Body)
}

func pause(ctx context.Context, delay time.Duration) error {
	if delay <= 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
