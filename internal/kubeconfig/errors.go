package kubeconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Status returns the HTTP status behind an error, or 0 if there was no answer.
func Status(err error) int {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(answer.ErrStatus.Code)
	}
	return 0
}

// Brief returns the text of a client's error without the request's URL or a proxy's error page.
func Brief(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	switch status := Status(err); {
	case status == 0:
		return err.Error()
	case apierrors.IsUnexpectedServerError(err):
		return fmt.Sprintf("%s (%d)", http.StatusText(status), status)
	default:
		return fmt.Sprintf("%.400s (%d)", err, status)
	}
}

// Outage is Brief without the local port, which would make each message a new one.
func Outage(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return Brief(err)
}

// Diagnose says what a failed request means. An outage may end by itself, and the rest needs a person.
func (c *Connection) Diagnose(err error, now time.Time) (text string, outage bool) {
	api := "the Kubernetes API at " + c.Server.Host
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch status := Status(err); {
	case status == http.StatusUnauthorized && !c.Expires.IsZero() && c.Expires.Before(now):
		return fmt.Sprintf("%s refuses the credentials, which expired on %s: renew the kubeconfig", api, c.Expires.UTC().Format(time.DateOnly)), false
	case status == http.StatusUnauthorized:
		return api + " refuses the credentials: check that the kubeconfig is this cluster's", false
	case status == http.StatusForbidden:
		return fmt.Sprintf("%s denies access: %s", api, Brief(err)), false
	case untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch) || op != nil && op.Op == "remote error":
		return fmt.Sprintf("TLS fails with %s: %s; check the kubeconfig's server and certificates", api, Brief(err)), false
	}
	return fmt.Sprintf("%s does not answer: %s", api, Outage(err)), true
}
