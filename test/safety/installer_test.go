package safety

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/reconcile/guest/installer"
	"github.com/planctl/planctl/schema"
)

// This file stands in for openshift-install.

const (
	runInstaller = "run the installer"
	// assetsLife is that of bootstrap's certificates.
	assetsLife = 24 * time.Hour
	tenYears   = 10 * 365 * 24 * time.Hour
	// largeBootstrap makes a config too large for user data, and keys too large for an image's property.
	largeBootstrap = 70_000
	// refusedManifest is the value of plan.Manifest that the installer refuses.
	refusedManifest = "refused"
)

// A run is one of the installer. No two share an infraID or a CA.
type run struct {
	infraID string
	made    time.Time
	// asked has the nodes of its install-config, its version and its manifest.
	asked plan
	// api signs the administrator's certificate, and configs that of the server of Ignition configs.
	api, configs authority
	files        map[string][]byte
	// booted is true once a VM has started from it, and completed once its install has ended.
	booted, completed bool
}

type authority struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

func newAuthority(name string, from time.Time) authority {
	return authority{}.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.Add(tenYears), IsCA: true, BasicConstraintsValid: true,
	})
}

// sign has a certificate sign itself if a is the zero value.
func (a authority) sign(template *x509.Certificate) authority {
	public, key, err := ed25519.GenerateKey(nil)
	must(err)
	if a.key == nil {
		a = authority{template, key}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, public, a.key)
	must(err)
	signed, err := x509.ParseCertificate(raw)
	must(err)
	return authority{signed, key}
}

func inBase64(kind string, raw []byte) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw}))
}

func (a authority) dataURL() string { return "data:;base64," + inBase64("CERTIFICATE", a.Raw) }

// pointer returns the config that has a node fetch its own from the cluster.
func (a authority) pointer(pool string) []byte {
	return fmt.Appendf(nil, `{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://api-int.edge.example.com:22623/config/%s"}]},
		"security": {"tls": {"certificateAuthorities": [{"source": %q}]}}}}`, pool, a.dataURL())
}

func newRun(asked plan, now time.Time, padding int) *run {
	r := &run{
		infraID: "edge-" + strings.ToLower(rand.Text()[:5]), made: now, asked: asked,
		api: newAuthority("kube-apiserver", now), configs: newAuthority("root-ca", now),
	}
	admin := r.api.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}}, NotBefore: now, NotAfter: now.Add(tenYears),
	})
	adminKey, err := x509.MarshalPKCS8PrivateKey(admin.key)
	must(err)
	kubelet := r.api.sign(&x509.Certificate{NotBefore: now, NotAfter: now.Add(assetsLife)})
	r.files = map[string][]byte{
		installer.MetadataFile: fmt.Appendf(nil, `{"infraID": %q, "clusterID": %q}`, r.infraID, rand.Text()),
		installer.PasswordFile: []byte(rand.Text()),
		installer.KubeconfigFile: fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "admin",
			"contexts": [{"name": "admin", "context": {"cluster": "edge", "user": "admin"}}],
			"clusters": [{"name": "edge", "cluster": {"server": "https://api.edge.example.com:6443", "certificate-authority-data": %q}}],
			"users": [{"name": "admin", "user": {"client-certificate-data": %q, "client-key-data": %q}}]}`,
			inBase64("CERTIFICATE", r.api.Raw), inBase64("CERTIFICATE", admin.Raw), inBase64("PRIVATE KEY", adminKey)),
		schema.AssetBootstrap: fmt.Appendf(nil, `{"ignition": {"version": "3.2.0"}, "storage": {"files": [
			{"path": "/opt/openshift/tls/root-ca.crt", "contents": {"source": %q}},
			{"path": "/opt/openshift/tls/kubelet-client.crt", "contents": {"source": %q}},
			{"path": "/opt/openshift/manifests/all", "contents": {"source": "data:,%s"}}]}}`, r.configs.dataURL(), kubelet.dataURL(), strings.Repeat("x", padding)),
		schema.AssetCtlplane: r.configs.pointer("master"),
		schema.AssetWorker:   r.configs.pointer("worker"),
	}
	if asked.Arbiter {
		r.files[schema.AssetArbiter] = r.configs.pointer("arbiter")
	}
	return r
}

// runByHand is the one whose files a plan with Assets has. It dates from when each virtual clock starts.
var runByHand = sync.OnceValue(func() *run {
	return newRun(plan{Ctlplanes: 3, Workers: 1, Version: firstRelease}, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), 0)
})

// installers is one process's installer.Program, in every version.
type installers struct{ *process }

func (installers) Describe(context.Context, installer.Need) (installer.Release, error) {
	return installer.Release{}, nil
}

// Run counts as a write, so that it meets the faults.
func (i installers) Run(ctx context.Context, job installer.Job) (files map[string][]byte, err error) {
	var config struct {
		ControlPlane, Arbiter struct{ Replicas int }
		Compute               []struct{ Replicas int }
	}
	must(yaml.Unmarshal(job.InstallConfig, &config))
	asked := plan{Ctlplanes: config.ControlPlane.Replicas, Arbiter: config.Arbiter.Replicas > 0, Workers: config.Compute[0].Replicas, Version: job.Version}
	for _, object := range job.Manifests {
		asked.Manifest = object.Name
	}
	i.sleep(phaseTime)
	w := i.world
	err = i.write(ctx, runInstaller, func() error {
		if !w.judgeInstallerRun() || asked.Manifest == refusedManifest {
			return &installer.ExitError{Status: 1, Stderr: "level=fatal msg=failed to fetch Bootstrap Ignition Config: a manifest is invalid\n"}
		}
		r := newRun(asked, time.Now(), w.shift.padding)
		w.shift.runs, files = append(w.shift.runs, r), r.files
		return nil
	})
	return files, err
}
