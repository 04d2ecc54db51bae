package installertest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ignition "github.com/coreos/ignition/v2/config/v3_2"
	"k8s.io/client-go/tools/clientcmd"
)

func TestMain(m *testing.M) {
	MainIfInstaller()
	os.Exit(m.Run())
}

const (
	plain = `apiVersion: v1
metadata: {name: edge}
baseDomain: example.com
pullSecret: '{"auths": {"registry.example.com": {"auth": "c2VjcmV0"}}}'
`
	onNone      = plain + "platform: {none: {}}\n"
	onOpenStack = plain + "platform: {openstack: {cloud: east, defaultMachinePlatform: {type: m1.xlarge}}}\n"
	withArbiter = "controlPlane: {replicas: 2}\narbiter: {name: arbiter, replicas: 1}\n"
)

// A folder is a --dir, and the version of the installer that works in it.
type folder struct {
	t             *testing.T
	path, version string
}

func newFolder(t *testing.T, version, config string) folder {
	f := folder{t, t.TempDir(), version}
	f.write(configFile, config)
	return f
}

func (f folder) write(name, text string) {
	name = filepath.Join(f.path, name)
	if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte(text), 0o600) != nil {
		f.t.Fatal("cannot write", name)
	}
}

func (f folder) read(name string) []byte { return must(os.ReadFile(filepath.Join(f.path, name))) }

func (f folder) create(step string, wantCode int) (stderr string) {
	f.t.Helper()
	var out, log bytes.Buffer
	if code := Run(filepath.Join(f.path, Name+"-"+f.version), []string{"create", step, "--dir", f.path}, &out, &log); code != wantCode || out.Len() > 0 {
		f.t.Fatalf("exit code %d, want %d:\n%s%s", code, wantCode, &out, &log)
	}
	return log.String()
}

func (f folder) names() (names []string) {
	_ = fs.WalkDir(os.DirFS(f.path), ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func TestEachStepConsumesItsInput(t *testing.T) {
	f := newFolder(t, "4.22.3", onNone+withArbiter)
	f.create("manifests", 0)
	if slices.Contains(f.names(), configFile) {
		t.Error("the install-config is left")
	}
	for _, name := range []string{"openshift/own.yml", "openshift/own.txt", "openshift/sub/own.yaml"} {
		f.write(name, "kind: ConfigMap")
	}
	f.create("ignition-configs", 0)
	want := strings.Fields(`.openshift_install.log .openshift_install_state.json arbiter.ign auth/kubeadmin-password auth/kubeconfig
		bootstrap.ign master.ign metadata.json openshift/own.txt openshift/sub/own.yaml worker.ign`)
	if got := f.names(); !slices.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
	for _, role := range []string{"bootstrap", "master", "arbiter", "worker"} {
		if _, report, err := ignition.Parse(f.read(role + ".ign")); err != nil {
			t.Errorf("%s.ign: %v: %v", role, err, report)
		}
	}
	b := must(ReadBootstrap(f.read("bootstrap.ign")))
	if b.Manifests["openshift/own.yml"] == nil || b.Manifests["openshift/own.txt"] != nil || b.Manifests["openshift/sub/own.yaml"] != nil {
		t.Error("bootstrap has other manifests than those that the installer reads")
	}
	if b.Version != "4.22.3" || b.Domain != "edge.example.com" || !bytes.Contains(f.read("metadata.json"), []byte(`"infraID":"`+b.InfraID+`"`)) {
		t.Errorf("bootstrap is of %s, %s and %s", b.Version, b.Domain, b.InfraID)
	}
	if !bytes.Contains(f.read(stateFile), f.read("auth/kubeadmin-password")) {
		t.Error("the state file lacks the password")
	}
}

func TestAKubeconfigFitsOnlyItsOwnRun(t *testing.T) {
	var runs []*Bootstrap
	for range 2 {
		f := newFolder(t, "4.22.3", onNone)
		f.create("ignition-configs", 0)
		runs = append(runs, must(ReadBootstrap(f.read("bootstrap.ign"))))
	}
	verifies := func(cert, key, authority []byte, options x509.VerifyOptions) bool {
		options.Roots = x509.NewCertPool()
		options.Roots.AppendCertsFromPEM(authority)
		_, err := must(tls.X509KeyPair(cert, key)).Leaf.Verify(options)
		return err == nil
	}
	admin := must(clientcmd.RESTConfigFromKubeConfig(runs[0].Kubeconfig))
	if admin.Host != "https://api.edge.example.com:6443" || runs[0].InfraID == runs[1].InfraID {
		t.Errorf("the server is %s, and the runs are %s and %s", admin.Host, runs[0].InfraID, runs[1].InfraID)
	}
	for i, b := range runs {
		got := []bool{
			verifies(b.APICert, b.APIKey, admin.CAData, x509.VerifyOptions{DNSName: "api.edge.example.com"}),
			verifies(b.InternalCert, b.InternalKey, admin.CAData, x509.VerifyOptions{DNSName: "api-int.edge.example.com"}),
			verifies(admin.CertData, admin.KeyData, b.ClientCA, x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}),
		}
		if slices.Contains(got, i != 0) {
			t.Errorf("with run %d, api, api-int and the admin verify as %v", i, got)
		}
		if verifies(b.APICert, b.APIKey, b.ServerCA, x509.VerifyOptions{CurrentTime: time.Now().Add(25 * time.Hour)}) {
			t.Error("a serving certificate outlasts a day")
		}
	}
}

func TestDeletedMachinesComeBackWithoutTheirUserData(t *testing.T) {
	clouds := newFolder(t, "", "clouds: {east: {auth: {username: lab}}}")
	t.Setenv("OS_CLIENT_CONFIG_FILE", filepath.Join(clouds.path, configFile))
	for pattern, back := range map[string]bool{"worker-machineset-*": false, "worker-*": true} {
		f := newFolder(t, "4.22.3", onOpenStack)
		f.create("manifests", 0)
		for _, name := range must(filepath.Glob(filepath.Join(f.path, machineAPI+pattern))) {
			os.Remove(name)
		}
		f.create("ignition-configs", 0)
		manifests := must(ReadBootstrap(f.read("bootstrap.ign"))).Manifests
		if got := manifests[machineAPI+"worker-machineset-0.yaml"] != nil; got != back || manifests[controlPlaneSet] == nil {
			t.Errorf("without %s, it is %t that bootstrap has a MachineSet", pattern, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Setenv("OS_CLIENT_CONFIG_FILE", "")
	const metal = plain + "platform: {baremetal: {apiVIPs: [10.0.0.5], ingressVIPs: [10.0.0.5]}}\n"
	for _, c := range []struct{ version, config, want string }{
		{"4.22.3", onNone + "fibs: true", `unknown field "fibs"`},
		{"4.22.3", plain, "must specify one of the platforms"},
		{"4.22.3", strings.Replace(onNone, `"auth"`, `"token"`, 1), `pullSecret: Invalid value: "{\"auths\": {\"registry.example.com\": {\"token\": \"c2VjcmV0\"}}}"`},
		{"4.22.3", onNone + "sshKey: none", `sshKey: Invalid value: "none"`},
		{"4.22.3", onNone + "networking: {serviceNetwork: [10.0.1.0/24]}", "service network must not overlap"},
		{"4.22.3", onNone + "networking: {serviceNetwork: [172.30.0.0/16, 'fd02::/112']}", "dual-stack"},
		{"4.22.3", onNone + "controlPlane: {replicas: 2}", "exactly two fencing credentials"},
		{"4.21.0", onNone + withArbiter, `arbiter.platform: Unsupported value: "none"`},
		{"4.19.0", metal + withArbiter, "HighlyAvailableArbiter feature must be enabled"},
		{"4.22.3", metal, "bare metal hosts are missing"},
		{"4.22.3", metal, "VIP for API must not be one of the Ingress VIPs"},
		{"4.17.9", onNone + "capabilities: {additionalEnabledCapabilities: [OperatorLifecycleManagerV1]}", "Unsupported value"},
		{"4.22.3", onOpenStack, "no clouds.yaml file found"},
	} {
		f := newFolder(t, c.version, c.config)
		stderr := f.create("manifests", exitInstallConfig)
		if !strings.HasPrefix(stderr, "level=error msg=failed to fetch") || !strings.Contains(stderr, c.want) {
			t.Errorf("want %s, got %s", c.want, stderr)
		}
		if names := f.names(); !slices.Equal(names, []string{logFile, configFile}) || !bytes.Contains(f.read(logFile), []byte("level=error")) {
			t.Errorf("a refusal leaves %q", names)
		}
	}
	folder{t, t.TempDir(), "4.22.3"}.create("manifests", exitFatal)
}

func TestAnInstalledProgramFollowsItsMarkers(t *testing.T) {
	p := must(Install(t.TempDir(), "4.22.3"))
	version := exec.Command(string(p), "version")
	version.Env = []string{}
	if out := string(must(version.Output())); !strings.HasPrefix(out, string(p)+" 4.22.3\nbuilt from commit ") {
		t.Errorf("version prints %s", out)
	}
	f := newFolder(t, "", onNone)
	if err := p.Fail("ignition-configs", "first\n${auth/kubeadmin-password}"); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	code := Run(string(p), []string{"--log-level=warn", "create", "ignition-configs", "--dir=" + f.path}, &out, &out)
	if want := "level=fatal msg=first\nlevel=fatal msg=" + string(f.read("auth/kubeadmin-password")) + "\n"; code != exitFatal || out.String() != want {
		t.Errorf("exit code %d, and\n%s", code, &out)
	}
	if runs := p.Runs("ignition-configs"); !slices.Equal(runs, []string{f.path}) || len(must(os.ReadDir(p.Kept()))) != 1 {
		t.Errorf("it has run in %q", runs)
	}
}
