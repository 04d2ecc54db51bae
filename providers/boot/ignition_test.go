package boot

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	v22 "github.com/coreos/ignition/config/v2_2/types"
	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/google/go-cmp/cmp"
	"github.com/vincent-petithory/dataurl"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const awkward = "\"a\" <b> \\c %20 + #\r\n\x00\xff"

func node(base string) Config {
	n := Config{format: schema.BootIgnition, hostName: "edge-worker-0", sshKeys: []string{"ssh-ed25519 OLD", `ssh-ed25519 NEW "a" <b>`}}
	if base != "" {
		n.base = schema.NewFile("user.ign", []byte(base))
	}
	return n
}

func render(t *testing.T, n Config) []byte {
	t.Helper()
	data, err := n.Render(nil)
	if err != nil || data.Format != schema.BootIgnition {
		t.Fatal(data, err)
	}
	return data.Bytes
}

// read parses a config as Ignition does on a node.
func read(t *testing.T, data []byte) types.Config {
	t.Helper()
	config, report, err := v3_6.ParseCompatibleVersion(data)
	if err != nil || strings.Contains(report.String(), "unused key") {
		t.Fatalf("Ignition rejects %s: %v %v", data, err, report)
	}
	return config
}

func contents(t *testing.T, config types.Config) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, file := range config.Storage.Files {
		url, err := dataurl.DecodeString(*file.Contents.Source)
		if err != nil {
			t.Fatal(err)
		}
		files[file.Path] = fmt.Sprintf("%o %s", *file.Mode, url.Data)
	}
	return files
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestFilesAndUnits(t *testing.T) {
	n := node("")
	n.files = []schema.NodeFile{generatedFile("/etc/a", 0o600, awkward), generatedFile("/etc/empty", 0o644, "")}
	n.units = []schema.Unit{
		generatedService("a.service", "\ufeff[Install]\r\nWantedBy=b.target\r\n"),
		{Name: "sshd.service", DropIn: "10.conf", Content: schema.NewFile("", []byte("[Service]\nNice=1\n"))},
	}
	data := render(t, n.with([]schema.NodeFile{generatedFile("/etc/a", 0o644, "generated"), generatedFile("/etc/b", 0o755, "b")}, nil))
	config := read(t, data)
	equal(t, "files", contents(t, config), map[string]string{
		"/etc/hostname": "644 edge-worker-0\n", "/etc/a": "600 " + awkward, "/etc/b": "755 b", "/etc/empty": "644 ",
	})
	equal(t, "units", config.Systemd.Units, []types.Unit{
		{Name: "a.service", Enabled: new(true), Contents: new("[Install]\nWantedBy=b.target\n")},
		{Name: "sshd.service", Dropins: []types.Dropin{{Name: "10.conf", Contents: new("[Service]\nNice=1\n")}}},
	})
	equal(t, "has spec 3.2.0", bytes.Contains(data, []byte(`"version":"3.2.0"`)), true)
}

func TestUserConfigKeepsItsMeaningAndVersion(t *testing.T) {
	for minor := range 7 {
		version, luks := fmt.Sprintf(`"3.%d.0"`, minor), ""
		if minor >= 2 {
			luks = `"luks": [{"name": "root", "device": "/dev/sda4", "clevis": {"tpm2": true}}],`
		}
		base := `{"ignition": {"version": ` + version + `, "config": {"replace": {"source": null}, "merge": [{"source": "https://api.example.com/worker"}]}},
			"passwd": {"users": [{"name": "core", "passwordHash": "x", "sshAuthorizedKeys": ["ssh-ed25519 OLD"]}]},
			"storage": {` + luks + ` "files": [
				{"path": "/etc/hostname", "contents": {"source": "data:;base64,AAAA", "compression": "gzip"}},
				{"path": "/etc/kept", "mode": 256, "contents": {"source": "data:,kept"}}]}}`
		data := render(t, node("\ufeff"+strings.NewReplacer("\n", "\r\n", "storage", "Storage").Replace(base)))
		want, got := read(t, []byte(base)), read(t, data)
		equal(t, "has spec "+version, bytes.Contains(data, []byte(`"version":`+version)), true)
		equal(t, "files", contents(t, got), map[string]string{"/etc/hostname": "644 edge-worker-0\n", "/etc/kept": "400 kept"})
		equal(t, "the old host name's compression stays", bytes.Contains(data, []byte("gzip")), false)
		want.Storage.Files = got.Storage.Files
		want.Passwd.Users[0].SSHAuthorizedKeys = []types.SSHAuthorizedKey{"ssh-ed25519 OLD", `ssh-ed25519 NEW "a" <b>`}
		equal(t, version, got, want)
	}
}

func TestSpec2StaysSpec2(t *testing.T) {
	data := render(t, node(`{"ignition": {"version": "2.2.0", "config": {"append": [{"source": "https://api.example.com/master"}]}},
		"networkd": {"units": [{"name": "a.network"}]},
		"storage": {"files": [{"filesystem": "root", "path": "/etc/hostname", "contents": {"source": "data:,old"}}]}}`))
	var config v22.Config
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		t.Fatal(err)
	}
	equal(t, "version", config.Ignition.Version, "2.2.0")
	equal(t, "what is kept", config.Ignition.Config.Append[0].Source+" "+config.Networkd.Units[0].Name, "https://api.example.com/master a.network")
	equal(t, "files", config.Storage.Files, []v22.File{{
		Node:          v22.Node{Filesystem: "root", Path: "/etc/hostname", Overwrite: new(true)},
		FileEmbedded1: v22.FileEmbedded1{Mode: new(0o644), Contents: v22.FileContents{Source: "data:,edge-worker-0%0A"}},
	}})
}

func TestReplaceWouldDropTheHostName(t *testing.T) {
	config := read(t, render(t, node(`{"ignition": {"version": "3.4.0", "config": {"replace": {"source": "https://example.com/a"}}},
		"storage": {"files": [{"path": "/etc/ignored"}]}}`)))
	equal(t, "config", config.Ignition.Config, types.IgnitionConfig{Merge: []types.Resource{{Source: new("https://example.com/a")}}})
	equal(t, "files", contents(t, config), map[string]string{"/etc/hostname": "644 edge-worker-0\n"})
}

func TestFaults(t *testing.T) {
	for base, want := range map[string]string{
		" \n":                 "user.ign is empty",
		"variant: fcos":       "has no variant and version that Butane knows",
		"{\n\n\"a\": s3cret}": "the fault is on line 3",
		`{"kind": "s3cret"}`:  "has no ignition.version",
		`{"ignition": {"version": "3.7.0-experimental"}}`:                                             "has spec 3.7.0-experimental; planctl takes",
		`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"mode": "s3cret"}]}}`:              "at storage.files.mode, on line 1: the value has the wrong type",
		`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "s3cret"}]}}`:              "at storage.files.0.path: path not absolute",
		`{"ignition": {"version": "2.2.0"}, "storage": {"files": [{"path": "/s3cret"}]}}`:             "at storage.files.0: no filesystem specified",
		`{"ignition": {"version": "2.2.0", "config": {"append": [{"source": "s3cret://"}]}}}`:         "at ignition.config.append.0: invalid url scheme",
		`{"ignition": {"version": "3.2.0"}, "storage": {"directories": [{"path": "/etc/hostname"}]}}`: "with the plan's files and units, is not valid",
	} {
		if got := node(base).check(time.Time{}).Fault; !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s gives %q, want %q", base, got, want)
		}
	}
}

func certificate(t *testing.T, end time.Time, authority bool) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: end, IsCA: authority, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestExpiredCertificates(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	oldLeaf, oldCA := certificate(t, now.Add(-time.Hour), false), certificate(t, now.Add(-time.Hour), true)
	leaf, ca := certificate(t, now.Add(time.Hour), false), certificate(t, now.Add(time.Hour), true)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, oldLeaf)
	packer.Close()
	config := func(settings, rest string) string {
		return `{"ignition": {"version": "3.2.0"` + settings + `}` + rest + `}`
	}
	source := func(content string) string { return `{"source": "data:;base64,` + encode(content) + `"}` }
	file := func(content string) string {
		return config("", `, "storage": {"files": [{"path": "/a", "contents": `+source(content)+`}]}`)
	}
	for name, c := range map[string]struct {
		base string
		held bool
	}{
		"a good chain":              {file(leaf + ca), false},
		"a bundle with one old CA":  {file(oldCA + ca), false},
		"an old certificate":        {file(oldLeaf + ca), true},
		"an old CA alone":           {file(oldCA), true},
		"compressed":                {file(packed.String()), true},
		"in a kubeconfig":           {file("client-certificate-data: " + encode(oldLeaf)), true},
		"the CA of a role's config": {config(`, "security": {"tls": {"certificateAuthorities": [`+source(oldCA)+`]}}`, ""), true},
		"in a merged config":        {config(`, "config": {"merge": [`+source(file(oldLeaf))+`]}`, ""), true},
	} {
		status := node(c.base).check(now)
		if status.Fault != "" || strings.Contains(status.Blocked, "expired on 2030-01-01 23:00 UTC") != c.held {
			t.Errorf("%s: %+v", name, status)
		}
	}
}

func TestPointer(t *testing.T) {
	ca := certificate(t, time.Now(), true)
	for version, want := range map[string]string{`"3.0.0"`: "3.1.0", `"3.5.0", "proxy": {"httpsProxy": "https://proxy.example.com"}`: "3.5.0"} {
		target := render(t, node(`{"ignition": {"version": `+version+`}}`))
		pointer, err := node("").Pointer(Data{schema.BootIgnition, target}, Remote{
			URL: "https://example.com/a", Header: "X-Auth-Token", Secret: "t", CA: []byte(ca + ca + certificate(t, time.Now(), true)),
		})
		if err != nil {
			t.Fatal(err)
		}
		data := pointer.Bytes
		got := read(t, data).Ignition
		equal(t, "has spec "+want, bytes.Contains(data, []byte(want)), true)
		equal(t, "proxy", got.Proxy, read(t, target).Ignition.Proxy)
		equal(t, "CAs", len(got.Security.TLS.CertificateAuthorities), 2)
	}
}

func TestOnlyBootstrapsPointerWritesTheCloudsCA(t *testing.T) {
	ca := certificate(t, time.Now(), true)
	for role, want := range map[schema.Role]map[string]string{
		schema.RoleWorker:    {"/etc/hostname": "644 edge-worker-0\n"},
		schema.RoleBootstrap: {"/etc/hostname": "644 edge-worker-0\n", "/opt/openshift/tls/cloud-ca-cert.pem": "644 " + ca},
	} {
		builder := NewBuilder(providers.Request{Cluster: &schema.Cluster{}}, Site{})
		n, _ := builder.Prepare(new(providers.Resource), providers.Intent{Name: "edge-worker-0", Set: &schema.NodeSet{Role: role}})
		pointer, err := n.Pointer(Data{schema.BootIgnition, render(t, n)}, Remote{URL: "https://example.com/a", Header: "X-Auth-Token", Secret: "t", CA: []byte(ca)})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "files", contents(t, read(t, pointer.Bytes)), want)
	}
}
