package images

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/planctl/planctl/schema"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func qcow2(backingFile, features uint64) []byte {
	image := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 4088)...)
	binary.BigEndian.PutUint64(image[8:], backingFile)
	binary.BigEndian.PutUint64(image[24:], 10<<30)
	binary.BigEndian.PutUint64(image[72:], features)
	return image
}

func pack(t *testing.T, method string, content []byte) []byte {
	var packed bytes.Buffer
	var packer io.WriteCloser = gzip.NewWriter(&packed)
	var err error
	if method == "xz" {
		packer, err = xz.NewWriter(&packed)
		check(t, err)
	}
	_, err = packer.Write(content)
	check(t, err)
	check(t, packer.Close())
	return packed.Bytes()
}

// read gives what would be uploaded, and a line on it.
func read(t *testing.T, library *Library, source schema.ImageSource) ([]byte, string) {
	digest, err := library.Digest(t.Context(), source)
	if err != nil {
		return nil, err.Error()
	}
	image, err := library.Open(t.Context(), source, digest)
	if err != nil {
		return nil, err.Error()
	}
	defer image.Close()
	content, err := io.ReadAll(image)
	if err != nil {
		return nil, err.Error()
	}
	return content, fmt.Sprint(image.Format, " ", image.DiskBytes())
}

func TestFormats(t *testing.T) {
	plain, raw := qcow2(0, 0), bytes.Repeat([]byte("\x55\xaa"), 1024)
	zipped := pack(t, "gzip", plain)
	for name, test := range map[string]struct {
		shipped, content []byte
		want             string
	}{
		"qcow2":        {plain, plain, "qcow2 10737418240"},
		"gzip":         {zipped, plain, "qcow2 10737418240"},
		"xz":           {pack(t, "xz", plain), plain, "qcow2 10737418240"},
		"raw":          {pack(t, "xz", raw), raw, "raw 2048"},
		"empty":        {nil, nil, "damaged or cut short"},
		"cut short":    {zipped[:len(zipped)-6], nil, "unexpected EOF"},
		"a web page":   {bytes.Repeat([]byte("<html>"), 200), nil, "neither qcow2 nor a raw disk"},
		"an overlay":   {qcow2(512, 0), nil, "refers to another file"},
		"data outside": {qcow2(0, qcow2DataFile), nil, "refers to another file"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "image"), test.shipped, 0o600))
		content, got := read(t, &Library{Dirs: []string{dir}}, schema.ImageSource{File: "image"})
		if !strings.Contains(got, test.want) || !bytes.Equal(content, test.content) {
			t.Errorf("%s gave %d bytes and %q, want %q", name, len(content), got, test.want)
		}
	}
}

func TestOnlyAllowedFoldersAreRead(t *testing.T) {
	root := t.TempDir()
	allowed := filepath.Join(root, "images")
	check(t, os.Mkdir(allowed, 0o700))
	for _, name := range []string{"images/in", "out"} {
		check(t, os.WriteFile(filepath.Join(root, name), qcow2(0, 0), 0o600))
	}
	check(t, os.Symlink("in", filepath.Join(allowed, "latest")))
	check(t, os.Symlink("../out", filepath.Join(allowed, "link")))
	library := &Library{Dirs: []string{t.TempDir(), allowed}}
	for file, want := range map[string]string{
		"in": "qcow2 ", "latest": "qcow2 ", allowed + "/in": "qcow2 ",
		"../out": "there is no image", root + "/out": "there is no image", "missing": "there is no image",
		"link": "cannot read", ".": "not a plain file",
	} {
		if _, got := read(t, library, schema.ImageSource{File: file}); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", file, got, want)
		}
	}

	source := schema.ImageSource{File: "in"}
	planned, err := library.Digest(t.Context(), source)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(allowed, "in"), append(qcow2(0, 0), 0), 0o600))
	if _, err := library.Open(t.Context(), source, planned); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a file that changed after planning gave %v", err)
	}
}

func TestDownload(t *testing.T) {
	shipped := pack(t, "gzip", qcow2(0, 0))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/os.qcow2.gz" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Encoding", "gzip") // as some servers label such a file
		_, _ = w.Write(shipped)
	}))
	var told []string
	library := &Library{HTTP: server.Client(), Progress: func(text string) { told = append(told, text) }}
	digest := fmt.Sprintf("%x", sha256.Sum256(shipped))
	expect := func(path, digest, want string) {
		t.Helper()
		_, got := read(t, library, schema.ImageSource{URL: server.URL + path + "?token=hunter2", SHA256: digest})
		if !strings.Contains(got, want) || strings.Contains(fmt.Sprint(got, told), "hunter2") {
			t.Errorf("%s gave %q and told %q, want %q", path, got, told, want)
		}
	}
	expect("/os.qcow2.gz", digest, "qcow2 10737418240")
	if len(told) < 2 || told[0] != "downloading os.qcow2.gz: 0 of 0 MiB" {
		t.Errorf("the progress was %q", told)
	}
	expect("/os.qcow2.gz", strings.Repeat("0", 64), "its SHA-256 is "+digest)
	expect("/gone", digest, "answered 404")
	server.Close()
	expect("/os.qcow2.gz", digest, "cannot download os.qcow2.gz")
}
