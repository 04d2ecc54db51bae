package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// failure is a refusal, which each service formats in its own way.
type failure struct {
	status  int
	class   string // Neutron's and Designate's "type"
	message string
}

func (f *failure) Error() string { return f.message }

func fail(status int, format string, args ...any) error {
	return failAs(status, "", format, args...)
}

func failAs(status int, class, format string, args ...any) error {
	return &failure{status, class, fmt.Sprintf(format, args...)}
}

var errUnauthorized = fail(401, "The request you have made requires authentication.")

// novaFaults names the envelope of an error in Nova and Cinder.
var novaFaults = map[int]string{
	400: "badRequest", 403: "forbidden", 404: "itemNotFound", 405: "badMethod", 409: "conflictingRequest",
	413: "overLimit", 415: "badMediaType", 429: "overLimit", 501: "notImplemented", 503: "serviceUnavailable",
}

func (q *call) refuse(err error) {
	f := &failure{status: 500, message: err.Error()}
	errors.As(err, &f)
	q.out.status = f.status
	title := http.StatusText(f.status)
	switch {
	case q.service == Identity || f.status == 401: // Keystone's middleware guards every service
		q.send(object{"error": object{"code": f.status, "title": title, "message": f.message}})
	case q.service == Network:
		class := cmp.Or(f.class, "HTTP"+strings.ReplaceAll(title, " ", ""))
		q.send(object{"NeutronError": object{"type": class, "message": f.message, "detail": ""}})
	case q.service == Image:
		q.send(object{"code": fmt.Sprint(f.status, " ", title), "title": title,
			"message": f.message + "<br /><br />\n\n\n"})
	case q.service == LoadBalancer:
		blame := "Client"
		if f.status >= 500 {
			blame = "Server"
		}
		q.send(object{"faultcode": blame, "faultstring": f.message, "debuginfo": nil})
	case q.service == DNS:
		class := cmp.Or(f.class, strings.ToLower(strings.ReplaceAll(title, " ", "_")))
		q.send(object{"code": f.status, "type": class, "message": f.message})
	default:
		detail := object{"code": f.status, "message": f.message}
		if f.status == 413 {
			detail["retryAfter"] = "0"
		}
		q.send(object{cmp.Or(novaFaults[f.status], "computeFault"): detail})
	}
}
