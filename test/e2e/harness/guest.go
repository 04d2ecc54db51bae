//go:build lab

package harness

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// inside runs work on a thread in the lab's network. A socket stays in the network where it was made.
func (h *Hypervisor) inside(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		netns, err := os.Open(h.netns)
		if err == nil {
			defer netns.Close()
			err = unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			err = work()
		}
		done <- err
	}()
	return <-done
}

// Dial connects from the lab's network. The address must be numeric, as a name would be dialled from another thread.
func (h *Hypervisor) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Transport makes HTTP requests from the lab's network.
func (h *Hypervisor) Transport() *http.Transport {
	return &http.Transport{DialContext: h.Dial, DisableKeepAlives: true}
}

// Serve answers HTTP in the lab's network until the test ends, and returns the port. A guest
// reaches it at the first address of its subnet, to fetch what is too large for its config.
func (h *Hypervisor) Serve(handler http.Handler) (port int) {
	h.t.Helper()
	var listener net.Listener
	check(h.t, h.inside(func() (err error) {
		listener, err = net.Listen("tcp4", ":0")
		return err
	}))
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // it ends with ErrServerClosed
	h.t.Cleanup(func() { server.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

// Resolver asks the DNS of a lab network, by the address that the host has there.
func (h *Hypervisor) Resolver(gateway string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return h.Dial(ctx, network, net.JoinHostPort(gateway, "53"))
	}}
}

// Address returns the address that the fleet's networks reserve for a node, or "".
func (h *Hypervisor) Address(node string) string {
	h.t.Helper()
	entry := regexp.MustCompile(`name='` + regexp.QuoteMeta(node) + `' ip='([^']+)'`)
	for _, network := range h.Networks() {
		if match := entry.FindStringSubmatch(h.Virsh("net-dumpxml", network)); match != nil {
			return match[1]
		}
	}
	return ""
}

// GuestFile returns a file of a guest's disk, which the guest serves once Ignition has run.
func (h *Hypervisor) GuestFile(address, path string) (string, error) {
	client := http.Client{Timeout: 20 * time.Second, Transport: h.Transport()}
	if net.ParseIP(address) == nil {
		return "", fmt.Errorf("%q is not a guest's address", address)
	}
	response, err := client.Get("http://" + net.JoinHostPort(address, "8080") + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s from %s: %s", path, address, response.Status)
	}
	return string(body), err
}
