package cloudinit

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const noLimit = 1 << 30

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encoded(t *testing.T, data *UserData, limit int) []byte {
	t.Helper()
	message, err := data.Bytes(limit)
	must(t, err)
	return message
}

func partsOf(t *testing.T, data []byte) (parts []part) {
	t.Helper()
	message, err := mail.ReadMessage(bytes.NewReader(data))
	must(t, err)
	_, settings, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	must(t, err)
	reader := multipart.NewReader(message.Body, settings["boundary"])
	for {
		next, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts
		}
		must(t, err)
		var body io.Reader = next
		if next.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		text, err := io.ReadAll(body)
		must(t, err)
		parts = append(parts, part{next.FileName(), next.Header.Get("Content-Type"), next.Header.Get("Merge-Type"), string(text)})
	}
}

func TestPlanctlsPartsFollowTheUsers(t *testing.T) {
	const own = "#cloud-config\nruncmd: [echo grüß]\n"
	data := &UserData{Source: parse(t, own), HostName: "no", SSHKeys: []string{`ssh-ed25519 A "b": c`}}
	data.SetFile("/etc/a", 0o644, []byte("replaced"))
	data.SetFile("/etc/b", 0o600, []byte("\xff\r\n"))
	data.SetFile("/etc/a", 0o755, []byte(" a\n"))
	want := []part{
		{"user", typeConfig, "", own},
		{"planctl-name", typeConfig, replacing, "#cloud-config\nhostname: \"no\"\npreserve_hostname: false\nprefer_fqdn_over_hostname: false\n"},
		{"planctl-lists", typeConfig, appending, `#cloud-config
ssh_authorized_keys:
    - "ssh-ed25519 A \"b\": c"
write_files:
    - path: "/etc/b"
      permissions: "0600"
      encoding: b64
      content: "/w0K"
    - path: "/etc/a"
      permissions: "0755"
      content: " a\n"
    - path: "/var/lib/planctl/files-written"
      permissions: "0644"
      content: ""
`},
		{"zz-planctl", typeScript, "", data.lastScript()},
	}
	if diff := cmp.Diff(want, partsOf(t, encoded(t, data, noLimit)), cmp.AllowUnexported(part{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyWhatIsTooLargeIsCompressed(t *testing.T) {
	data := &UserData{Source: parse(t, "#!/bin/sh\n"+strings.Repeat("true\n", 1000))}
	plain := encoded(t, data, noLimit)
	if !bytes.Equal(encoded(t, data, len(plain)), plain) {
		t.Error("user data that fits is not the same each time")
	}
	reader, err := gzip.NewReader(bytes.NewReader(encoded(t, data, len(plain)-1)))
	must(t, err)
	if unpacked, err := io.ReadAll(reader); err != nil || !bytes.Equal(unpacked, plain) || !reader.ModTime.IsZero() {
		t.Errorf("it unpacks to %q of %v: %v", unpacked, reader.ModTime, err)
	}
}
