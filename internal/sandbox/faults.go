package sandbox

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

// Fault is what goes wrong with one request. The zero Fault lets it pass.
type Fault struct {
	Status      int           // answer with this error, in the service's own format
	Message     string        // of the error; the default suits Status
	RetryAfter  time.Duration // sent with Status, rounded up to seconds
	Drop        bool          // close the connection with no answer
	Delay       time.Duration // wait first, or until the client gives up
	AfterEffect bool          // carry the request out, and only then delay, fail or drop
}

// Hook sees a request before it takes effect. It runs on the request's
// goroutine with the cloud unlocked, so it may block or call the Cloud's
// methods, and it must be safe for concurrent use.
type Hook func(Request) Fault

// Intercept adds a hook until remove is called. Hooks are asked in the order
// of their addition, and the first to return a fault decides.
func (c *Cloud) Intercept(hook Hook) (remove func()) {
	defer c.enter()()
	c.hooks = append(c.hooks, &hook)
	return func() {
		defer c.enter()()
		c.hooks = without(c.hooks, &hook)
	}
}

// Always returns a hook that gives fault to each request whose String, such as
// "GET /compute/v2.1/servers/detail?marker=ID", matches the regular expression.
func Always(pattern string, fault Fault) Hook { return Times(math.MaxInt, pattern, fault) }

// Times is Always for the first n matching requests.
func Times(n int, pattern string, fault Fault) Hook {
	matcher := regexp.MustCompile(pattern)
	var seen atomic.Int64
	return func(r Request) Fault {
		if matcher.MatchString(r.String()) && seen.Add(1) <= int64(n) {
			return fault
		}
		return Fault{}
	}
}

func (c *Cloud) faultFor(r Request) Fault {
	c.mu.Lock()
	hooks, latency := c.hooks, c.opts.Quirks.Latency
	c.mu.Unlock()
	var fault Fault
	for _, hook := range hooks {
		fault = (*hook)(r)
		if fault != (Fault{}) {
			break
		}
	}
	fault.Delay += latency
	return fault
}

// inject replaces the reply, if there is one yet, with the fault's error.
func (q *call) inject(fault Fault) {
	clear(q.out.header)
	if fault.RetryAfter > 0 {
		q.out.header.Set("Retry-After", strconv.Itoa(int(math.Ceil(fault.RetryAfter.Seconds()))))
	}
	f := &failure{status: fault.Status, message: http.StatusText(fault.Status)}
	switch fault.Status {
	case http.StatusUnauthorized:
		f.message = errUnauthorized.Error()
	case http.StatusForbidden:
		f.message = "Policy doesn't allow this request to be performed."
		if q.service == Network {
			f.class = "PolicyNotAuthorized"
		}
	}
	f.message = cmp.Or(fault.Message, f.message)
	q.refuse(f)
}
