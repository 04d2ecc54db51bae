//go:build lab

package harness

import (
	"net"
	"net/http"
	"net/http/httptest"
)

// ProjectShell is Project.Shell in the libvirt lab's network, which has no way out. There planctl reaches
// the OpenStack lab's APIs, but nothing real at the addresses that they hand out. The project's Tap does not see it.
func (h *Hypervisor) ProjectShell(p *Project) *Shell {
	h.t.Helper()
	tap := newTapWith(h.t, labAccount(h.t, "lab-admin").IdentityEndpoint, func(handler http.Handler) *httptest.Server {
		server := &httptest.Server{Config: &http.Server{Handler: handler}}
		if err := h.inside(func() (err error) {
			server.Listener, err = net.Listen("tcp4", "127.0.0.1:0")
			return err
		}); err != nil {
			panic(err) // as httptest.NewServer does, since this is not the test's goroutine
		}
		server.Start()
		return server
	})
	return h.Shell("OS_CLIENT_CONFIG_FILE=" + NewShell(h.t).Write("clouds.yaml", "clouds:\n"+p.Cloud("lab", tap.AuthURL, p.Password)))
}
