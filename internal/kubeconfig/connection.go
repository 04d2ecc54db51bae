package kubeconfig

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// dialLimit is short, as each pass of a first creation waits for an API that is not there yet.
	dialLimit    = 3 * time.Second
	requestLimit = time.Minute
)

// client-go logs an answer that breaks off, besides returning the error, and would do so on
// standard error in a format of its own. klog's logger can be set only before its first use.
func init() { klog.SetLogger(klog.Logger{}) }

// A Connection leads to one API server. Make its clients with NewForConfigAndClient(c.Config, c.HTTP).
// They send each request once, at once, and print no warnings.
type Connection struct {
	Config *rest.Config
	HTTP   *http.Client
	Server *url.URL
	// Expires is when the credentials do, or zero.
	Expires time.Time
}

// Connect does not use the network.
func Connect(config *rest.Config) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "planctl"
	config.Dial = (&net.Dialer{Timeout: dialLimit}).DialContext
	config.ContentType = runtime.ContentTypeJSON
	config.QPS = -1 // No throttle: the server has its own.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, errors.New("its server is no URL")
	}
	next, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// The transport would send the token wherever a redirect leads.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport{next}, CheckRedirect: noRedirect, Timeout: requestLimit}
	return &Connection{Config: config, HTTP: client, Server: server, Expires: expiry(config)}, nil
}

// Close ends the network connections that are not in use.
func (c *Connection) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

var errClosed = errors.New("the connection was closed")

// A transport hides from client-go the two things that make it try again, up to ten times and with
// no setting against it: a Retry-After header, and a broken connection. A write may have had its
// effect by then, and a read would hold up the pass. The next pass is the retry.
type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		if utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) {
			return nil, errClosed
		}
		return nil, err
	}
	response.Header.Del("Retry-After")
	if date, wanted := request.Context().Value(dateKey{}).(*time.Time); wanted {
		*date, _ = http.ParseTime(response.Header.Get("Date"))
	}
	return response, nil
}

// WrappedRoundTripper lets Close reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
