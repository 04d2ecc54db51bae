package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/planctl/planctl/providers"
)

// A requestError is a failed request, in one sentence that holds no secret. It keeps no part
// of the cloud's answer beyond that sentence.
type requestError struct {
	// status is the HTTP status, or 0 without an answer.
	status     int
	text       string
	cause      error
	refused    bool
	retryAfter time.Duration
}

func (e *requestError) Error() string { return e.text }
func (e *requestError) Unwrap() error { return e.cause }

// Is matches providers.ErrRefused when the request certainly had no effect.
func (e *requestError) Is(target error) bool { return e.refused && target == providers.ErrRefused }

// transient reports whether the same request may well succeed a little later.
func (e *requestError) transient() bool {
	return e.status >= 500 || e.status == 0 && !errors.Is(e.cause, context.DeadlineExceeded) && !errors.Is(e.cause, context.Canceled)
}

// Status returns the HTTP status behind an error, or 0.
func Status(err error) int {
	if failure, ok := errors.AsType[*requestError](err); ok {
		return failure.status
	}
	return 0
}

// Refusal returns the error of a write that was never sent.
func Refusal(format string, args ...any) error {
	return &requestError{text: fmt.Sprintf(format, args...), refused: true}
}

func unexpected(service Service) error {
	return &requestError{text: service.Name + " sent an answer that planctl cannot read"}
}

// explain turns an error of gophercloud, which quotes whole bodies, into a requestError.
func explain(service Service, endpoint string, err error, secrets ...string) error {
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		text := message(answer.Body)
		for _, secret := range secrets {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, hidden)
			}
		}
		if service == Nova && answer.Actual == http.StatusNotAcceptable {
			text = "planctl needs microversion " + microversion + " (OpenStack Stein) or later"
		}
		return &requestError{
			status:     answer.Actual,
			text:       fmt.Sprintf("%s answered %d: %s", service.Name, answer.Actual, cmp.Or(Sentence(text), http.StatusText(answer.Actual))),
			refused:    answer.Actual >= 400 && answer.Actual < 500,
			retryAfter: retryAfter(answer.ResponseHeader),
		}
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if address, parseErr := url.Parse(endpoint); parseErr == nil {
		endpoint = address.Host
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return &requestError{text: fmt.Sprintf("cannot reach %s at %s (%v)", service.Name, endpoint, failure.Err), cause: err, refused: true}
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "proxyconnect" {
		text := fmt.Sprintf("cannot reach the proxy for %s (%v); see HTTPS_PROXY, HTTP_PROXY and NO_PROXY", service.Name, failure.Err)
		return &requestError{text: text, cause: err, refused: true}
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		text := fmt.Sprintf("cannot trust %s at %s (%s); a private CA goes in cacert", service.Name, endpoint, Sentence(failure.Err.Error()))
		return &requestError{text: text, cause: err, refused: true}
	}
	reason := Sentence(err.Error())
	if errors.Is(err, context.DeadlineExceeded) {
		reason = "timed out"
	}
	return &requestError{text: fmt.Sprintf("no answer from %s at %s (%s)", service.Name, endpoint, reason), cause: err}
}

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<h1>.*</h1>|<[^>]*>`)

// message finds the cloud's own words in the body of an error. Nova, Neutron, Cinder and
// Keystone wrap them in an object whose name varies; Glance and proxies send HTML.
func message(body []byte) string {
	type fault struct{ Message, Faultstring string }
	var outer fault
	var members map[string]json.RawMessage
	text := string(body)
	if json.Unmarshal(body, &members) == nil && json.Unmarshal(body, &outer) == nil {
		text = cmp.Or(outer.Message, outer.Faultstring)
		for _, member := range members {
			var inner fault
			if json.Unmarshal(member, &inner) == nil {
				text = cmp.Or(text, inner.Message)
			}
		}
	}
	return html.UnescapeString(markup.ReplaceAllString(text, " "))
}

const (
	hidden      = "(hidden)"
	maxSentence = 300
)

// echo matches user data that Nova repeats, any other long run of base64, and the hash of an input.
var echo = regexp.MustCompile(`(user_data\W+)Value: .*|[A-Za-z0-9+/=]{60,}|sha256:[0-9a-f]{16}\b`)

// Sentence makes text from the cloud fit to show: one short line without user data.
func Sentence(text string) string {
	text = echo.ReplaceAllString(strings.Join(strings.Fields(text), " "), "${1}"+hidden)
	if letters := []rune(text); len(letters) > maxSentence {
		return string(letters[:maxSentence]) + "…"
	}
	return strings.TrimSuffix(text, ".")
}
