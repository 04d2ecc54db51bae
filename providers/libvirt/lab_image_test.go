//go:build lab

package libvirt

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/test/e2e/harness"
)

// serveImage serves a packed raw disk, and returns its URL, its content and the count of downloads.
func serveImage(t *testing.T, l *lab) (url string, content []byte, downloads *atomic.Int32) {
	content = bytes.Repeat([]byte("\x55\xaa"), 5<<20)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(content); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	downloads = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(packed.Bytes()) // the client checks what it got
	}))
	t.Cleanup(server.Close)
	l.options.httpClient = server.Client()
	return fmt.Sprintf("%s/os.raw.gz#sha256=%x", server.URL, sha256.Sum256(packed.Bytes())), content, downloads
}

func imageIn(view conformance.View) providers.Resource {
	return view.Resources[slices.IndexFunc(view.Resources, func(r providers.Resource) bool { return r.Kind == kindImage })]
}

func TestLabImages(t *testing.T) {
	l := newLab(t)
	relay := l.Relay()
	l.site.URI = relay.URI
	machine := blank
	url, content, downloads := serveImage(t, l)
	machine.Image = url[:len(url)-64] + strings.Repeat("0", 64)
	d := l.driver(t, machine, 1)
	_, err := d.Provider.Create(t.Context(), imageIn(d.Look()), nil)
	if !errors.Is(err, providers.ErrRefused) || !strings.Contains(err.Error(), "SHA-256") || len(l.Volumes()) > 0 {
		t.Fatalf("a wrong digest gave %v, and left %q", err, l.Volumes())
	}
	if info := l.Virsh("pool-info", l.site.Pool); strings.Contains(info, " no\n") {
		t.Errorf("the new pool would not outlast a reboot:\n%s", info)
	}

	d.Set().Machine.Image = url
	relay.Trap(func(call uint32) bool {
		if call == harness.CallVolumeUpload {
			relay.Cut()
		}
		return call == harness.CallVolumeUpload
	})
	view := d.Look()
	claim := imageIn(view)
	if _, err := d.Provider.Create(t.Context(), claim, nil); err == nil || errors.Is(err, providers.ErrRefused) {
		t.Fatalf("an upload that broke gave %v", err)
	}
	relay.Restore()
	_, _ = d.Provider.Observe(t.Context(), providers.Scope{Fleet: d.Fleet}) // may still meet the cut connection
	if object := d.Look().Object(claim.Key); object.Phase == providers.Ready || object.Unfinished == "" {
		t.Fatalf("an upload that broke shows as %+v", object)
	}
	if _, err := d.Provider.Create(t.Context(), view.Resource(conformance.Node(0)), nil); err == nil || !strings.Contains(err.Error(), "not whole") {
		t.Fatalf("a node on half an image gave %v", err)
	}
	d.Converge()
	base := newPoolDir(l.site.Pool) + "/" + upload{d.Fleet, claim.Name}.base()
	if uploaded, err := os.ReadFile(harness.HostPath(base)); err != nil || !bytes.Equal(uploaded, content) {
		t.Fatalf("the pool has %d of %d bytes: %v", len(uploaded), len(content), err)
	}

	// Another cluster shares the upload, and keeps it when the first has gone.
	before := downloads.Load()
	claim.Mark.Cluster = "other"
	other, err := d.Provider.Create(t.Context(), claim, nil)
	d.Must(err)
	if downloads.Load() != before {
		t.Error("the image was downloaded again")
	}
	for _, key := range []providers.Key{conformance.Node(0), claim.Key} {
		objects := d.Look().Objects
		_, err := d.Provider.Delete(t.Context(), objects[slices.IndexFunc(objects, func(o providers.Object) bool { return o.Key == key && o.Mark.Cluster == "edge" })])
		d.Must(err)
	}
	if _, err := os.Stat(harness.HostPath(base)); err != nil {
		t.Fatalf("an image that another cluster claims is gone: %v", err)
	}

	// So does a person's overlay.
	l.Virsh("vol-create-as", l.site.Pool, "mine", "10M", "--format", "qcow2", "--backing-vol", base, "--backing-vol-format", "raw")
	_, err = d.Provider.Delete(t.Context(), other)
	d.Must(err)
	if _, err := os.Stat(harness.HostPath(base)); err != nil {
		t.Fatalf("an image under a person's overlay is gone: %v", err)
	}
}
