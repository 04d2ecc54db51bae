package boot

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/handover"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	inbox        = "/var/lib/planctl/kubeadm/handover"
	testSnapshot = "etcd's\x00data\n"
	podLogs      = "/var/log/pods/kube-system_planctl-restore-shop-ctlplane-0_1"
)

var hostKey, clientKey = clusterkeys.Keys{Seed: "seed"}.HandoverKeys(clusterkeys.VM{})

// restoreStandIns add a planctl that sends /stream, and a kubelet that runs /kubelet for the pod while the script sleeps.
var restoreStandIns = map[string]string{
	"sshd":                    "",
	"systemd-socket-activate": `bash "$ROOT/etc/planctl/kubeadm/handover.sh" receive "$ROOT" <"$ROOT/stream"; exec "$ROOT/bin/rest" 60`,
	"sleep": `pod=$ROOT/etc/kubernetes/manifests/planctl-restore.yaml
if [[ -e $pod ]]; then cd "$ROOT"; cp "$pod" pod; cp etc/kubernetes/kubelet.conf lone; . ./kubelet; fi`,
}

const restoringKubeadm = `case $* in
*'etcd local'*) cp "$ROOT/etcd.yaml" "$ROOT/etc/kubernetes/manifests/" ;;
*'kubeconfig kubelet'*) echo '    server: https://192.0.2.2:8443' >"$ROOT/etc/kubernetes/kubelet.conf" ;;
'init --skip'*) [[ ! -e $ROOT/etc/kubernetes/kubelet.conf ]] && . "$ROOT/init" ;;
esac`

func restoring() (*schema.Cluster, providers.Intent) {
	cluster, node := joining("init")
	node.Join.Handover = &providers.Handover{HostKey: hostKey, Client: clientKey.Public().(ed25519.PublicKey), Bump: 36_000_000_000}
	return cluster, node
}

// A restorer is the guest of a restore. Its API has a Node of the same name, with a finalizer.
type restorer struct {
	*guest
	pki *clusterkeys.PKI
}

func newRestorer(t *testing.T, config string) restorer {
	g := restorer{guest: newGuest(t)}
	g.pki = &clusterkeys.PKI{
		CA:           clusterkeys.Pair{Public: g.read("/etc/kubernetes/pki/ca.crt"), Private: "ca's\n"},
		FrontProxyCA: clusterkeys.Pair{Public: "front\n", Private: "front's\n"}, EtcdCA: clusterkeys.Pair{Public: "etcd\n", Private: "etcd's\n"},
		ServiceAccount: clusterkeys.Pair{Public: "sa\n", Private: "sa's\n"},
	}
	g.must(os.RemoveAll(g.root + "/etc/kubernetes/pki"))
	cluster, node := restoring()
	if config != "" {
		cluster.Kubeadm.Config = schema.NewFile("config.yaml", []byte(config))
	}
	g.installNode(cluster, node, false)
	for _, name := range []string{"cat", "chmod", "cp", "mv", "rmdir", "tail", "truncate"} {
		g.link(name, name)
	}
	g.link("rest", "sleep")
	for name, body := range restoreStandIns {
		g.must(os.WriteFile(g.root+"/bin/"+name, []byte("#!/bin/bash\n"+body+"\n"), 0o755))
	}
	pod, err := os.ReadFile("testdata/kubeadm/etcd.yaml")
	g.must(err)
	for name, content := range map[string]string{
		"/etcd.yaml": string(pod), "/stream": g.stream(testSnapshot), "/kubeadm": restoringKubeadm, "/init": "",
		"/etc/kubernetes/manifests/.keep": "", "/var/lib/kubelet/config.yaml": "", "/mnt/fast/member/snap/db": "from before",
		"/kubelet": "mkdir -p mnt/fast/restoring-n0nce/member/{snap,wal} ." + podLogs + "/ended\n: >." + podLogs + "/ended/0.log\n" +
			"cp ." + inbox + "/received/snapshot.db mnt/fast/restoring-n0nce/member/snap/db",
	} {
		g.write(name, content)
	}
	finalized := false
	g.api.nodes = func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.write("/calls", g.read("/calls")+fmt.Sprintln(r.Method, filepath.Base(r.URL.Path), string(body)))
		if finalized = finalized || bytes.Contains(body, []byte("finalizers")); finalized && r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNotFound)
		}
	}
	return g
}

func (g restorer) link(name, program string) {
	found, err := exec.LookPath(program)
	g.must(err)
	g.must(os.Symlink(found, g.root+"/bin/"+name))
}

func (g restorer) stream(snapshot string) string {
	all, err := io.ReadAll(handover.Stream(g.pki, strings.NewReader(snapshot)))
	g.must(err)
	return string(all)
}

func (g restorer) edit(name, from, to string) {
	g.write(name, strings.Replace(g.read(name), from, to, 1))
}

func (g restorer) pod() (pod corev1.Pod) {
	// As the kubelet does, this takes whatever begins with a brace for JSON.
	text, err := yaml.ToJSON([]byte(g.read("/pod")))
	g.must(err)
	g.must(json.Unmarshal(text, &pod))
	return pod
}

func (g restorer) wantGone(names ...string) {
	g.t.Helper()
	for _, name := range names {
		if _, err := os.Stat(g.root + name); err == nil {
			g.t.Errorf("%s is left", name)
		}
	}
}

// receiver returns the command that sshd would run, after some lines of shell.
func (g restorer) receiver(before string) *exec.Cmd {
	return exec.CommandContext(g.t.Context(), "bash", "-c", before+`exec bash "$0$1/handover.sh" receive "$0"`, g.root, kubeadmFolder)
}

func (g restorer) receive(before, stream string) (string, error) {
	command := g.receiver(before)
	command.Stdin = strings.NewReader(stream)
	said, err := command.CombinedOutput()
	return string(said), err
}

func TestANodeStartsTheClusterFromABackupOnce(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "")
	equal(t, "calls", g.boot(true), []string{
		enableKubelet, "kubeadm init phase etcd local", "kubeadm init phase preflight --ignore-preflight-errors=DirAvailable--var-lib-etcd", enableKeepalived,
		"kubeadm init phase kubeconfig kubelet", "kubeadm init phase kubelet-start",
		"kubeadm init phase certs all", "kubeadm init phase etcd local", "kubeadm init phase control-plane apiserver", "kubeadm init phase kubeconfig super-admin",
		"DELETE shop-ctlplane-0", `PATCH shop-ctlplane-0 {"metadata":{"finalizers":null}}`, "DELETE shop-ctlplane-0",
		"kubeadm init --skip-token-print --skip-phases=preflight",
		`PATCH shop-ctlplane-0 {"metadata":{"annotations":{"planctl/restored":"n0nce"}}}`,
	})
	for name, want := range map[string]string{
		"/mnt/fast/member/snap/db": testSnapshot, "/mnt/fast/member.before-n0nce/snap/db": "from before",
		"/etc/kubernetes/pki/front-proxy-ca.crt": "front\n", "/etc/kubernetes/pki/etcd/ca.key": "etcd's\n", "/etc/kubernetes/pki/sa.pub": "sa\n",
		"/lone": "    server: https://127.0.0.1:1\n", "/dev/console": "",
	} {
		equal(t, name, g.read(name), want)
	}
	for name, want := range map[string]os.FileMode{"ca.key": 0o600, "ca.crt": 0o644} {
		file, err := os.Stat(g.root + "/etc/kubernetes/pki/" + name)
		g.must(err)
		equal(t, "the mode of "+name, file.Mode(), want)
	}
	pod := g.pod()
	equal(t, "the image and the disk", []string{pod.Spec.InitContainers[0].Image, pod.Spec.Volumes[1].HostPath.Path}, []string{"registry.example.com:5000/etcd:3.6.5-0", "/mnt/fast"})
	equal(t, "the command", strings.Join(pod.Spec.InitContainers[0].Command, " "), "etcdutl snapshot restore /backup/snapshot.db --data-dir=/data/restoring-n0nce "+
		"--name=shop-ctlplane-0 --initial-cluster=shop-ctlplane-0=https://127.0.0.1:2380 --initial-advertise-peer-urls=https://127.0.0.1:2380 "+
		"--initial-cluster-token=n0nce --bump-revision=36000000000 --mark-compacted")
	g.wantGone(inbox, kubeadmFolder+"/handover.key", kubeadmFolder+"/admin.pem", "/etc/kubernetes/manifests/planctl-restore.yaml", "/mnt/fast/restoring-n0nce")
	equal(t, "calls at the next boot", g.boot(true), nil)
}

func TestARestoreFollowsTheUsersConfig(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "{apiVersion: kubeadm.k8s.io/v1beta4, kind: InitConfiguration, skipPhases: [show-join-command], nodeRegistration: {ignorePreflightErrors: [All]}}")
	g.edit("/etcd.yaml", "    - --name", "    - --wal-dir=/var/lib/etcd/log\n    - --name")
	g.write("/mnt/fast/log/0.wal", "from before")
	g.write("/init", "echo 'error: error execution phase addon/coredns: unable to get list of changes'; exit 1")
	calls := g.boot(true)
	for _, want := range []string{"kubeadm init phase preflight", "kubeadm init --skip-token-print --skip-phases=preflight,show-join-command", "kubeadm init phase addon kube-proxy"} {
		if !slices.Contains(calls, want) {
			t.Errorf("%q is not among %q", want, calls)
		}
	}
	equal(t, "the earlier log", g.read("/mnt/fast/log.before-n0nce/0.wal"), "from before")
	g.wantGone("/mnt/fast/member/wal", "/mnt/fast/log/0.wal")
}

func TestEachImageOfEtcdRestoresWithWhatItHas(t *testing.T) {
	for tag, want := range map[string]string{
		"3.5.21-0": "etcdctl", "v3.5.24@sha256:36": "etcdctl", "3.6.4-0": "etcdctl-3.5.21", "v3.6.4": "etcdutl", "3.6.5-0": "etcdutl", "3.6.10-0": "etcdutl",
	} {
		said, err := exec.Command("bash", "-c", `.() { :; }; source kubeadm_restore.sh; trap - EXIT; etcd_image=$0 restoring_program`, "example.com:5000/etcd:"+tag).CombinedOutput()
		if err != nil || string(said) != want+"\n" {
			t.Errorf("%s: %s, %v", tag, said, err)
		}
	}
}

func TestAFailedRestoreSaysWhyAndKeepsNoSnapshot(t *testing.T) {
	const retried = "mkdir -p ." + podLogs + "/restore; cd ." + podLogs + "/restore; : >1.log; "
	for cause, spoil := range map[string]func(restorer){
		"this image has no sshd: use one that has it, or install it with cloudInit": func(g restorer) { g.must(os.Remove(g.root + "/bin/sshd")) },
		"this node cannot listen for the backup: see journalctl -u planctl-kubeadm": func(g restorer) { g.write("/bin/systemd-socket-activate", "#!/bin/bash\n") },
		"etcd's folder /else is not on this machine's disk: give etcd's pod a hostPath for it": func(g restorer) {
			g.edit("/etcd.yaml", "-dir=/var/lib/etcd", "-dir=/else")
		},
		"etcd's snapshot cannot be restored: Error: expected sha256": func(g restorer) {
			g.write("/kubelet", retried+"printf '2030-01-01T00:00:00Z stderr F %s\\n' restoring 'Error: expected sha256' >0.log")
		},
		"etcd's snapshot cannot be restored: etcdutl of registry.example.com:5000/etcd:3.6.5-0 does not start, or is killed": func(g restorer) {
			g.write("/kubelet", retried)
		},
		"kubeadm init: error execution phase upload-config: denied": func(g restorer) { g.write("/init", "echo 'error execution phase upload-config: denied'; exit 1") },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			g := newRestorer(t, "")
			spoil(g)
			g.boot(false)
			g.wantReport(cause)
			g.wantGone(inbox, kubeadmFolder+"/handover.key", "/etc/kubernetes/manifests/planctl-restore.yaml")
			equal(t, "the earlier data", g.read("/mnt/fast/member/snap/db") == "from before" || g.read("/mnt/fast/member.before-n0nce/snap/db") == "from before", true)
			equal(t, "calls at the next boot", g.boot(false), nil)
		})
	}
}

func TestNoBackupIsTakenInBesideALiveAPI(t *testing.T) {
	g := newRestorer(t, "")
	cluster, node := restoring()
	equal(t, "calls", g.installNode(cluster, node, true).boot(false), []string{enableKubelet})
	g.wantReport("an API already answers at " + g.address.String() + ", so this node will not start a second cluster")
}

func TestANodeThatRestartsGoesOnWaitingWithItsOwnAddress(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "")
	listener := g.read("/bin/systemd-socket-activate")
	g.write("/bin/systemd-socket-activate", "#!/bin/bash\nkill -KILL $PPID")
	g.boot(false)
	g.write("/bin/systemd-socket-activate", listener)
	g.write("/bin/ip", "#!/bin/bash\necho local $3 dev lo src 127.0.0.2")
	g.boot(true)
	if config := g.read("/etc/keepalived/keepalived.conf"); !strings.Contains(config, "interface ens3\n") {
		t.Errorf("keepalived has %s", config)
	}
}

func TestOnlyATransferThatPlanctlHasEndedCounts(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "")
	whole := g.stream(testSnapshot)
	word := strings.IndexByte(whole, 0)
	for _, length := range []int{0, word + 9, len(whole) - word - 3, len(whole) - word, len(whole) - 1} {
		if said, err := g.receive("", whole[:length]); err == nil {
			t.Errorf("%d of %d bytes are taken: %s", length, len(whole), said)
		}
		g.wantGone(inbox+"/received", inbox+"/failed")
	}
	for _, stream := range []string{whole, g.stream("a second one")} {
		if said, err := g.receive("", stream); err != nil {
			t.Fatal(said, err)
		}
		equal(t, "the snapshot", g.read(inbox+"/received/snapshot.db"), testSnapshot)
	}
}

func TestALaterTransferTakesThePlaceOfOneThatHangs(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "")
	first, stream := g.receiver(""), g.stream(strings.Repeat("first", 1<<18))
	pipe, err := first.StdinPipe()
	g.must(err)
	g.must(first.Start())
	// This is more than a pipe holds, so the snapshot's file is open once it is written.
	_, err = io.WriteString(pipe, stream[:1<<20])
	g.must(err)
	_, err = g.receive("", g.stream(testSnapshot)[:100])
	equal(t, "a cut transfer fails", err != nil, true)
	_, err = io.WriteString(pipe, stream[1<<20:])
	g.must(err)
	g.must(pipe.Close())
	equal(t, "the first fails", first.Wait() != nil, true)
	g.wantGone(inbox+"/received", inbox+"/failed")
	_, err = g.receive("", g.stream(testSnapshot))
	g.must(err)
	left, _ := filepath.Glob(g.root + inbox + "/*")
	equal(t, "what is left", left, []string{g.root + inbox + "/received"})
}

func TestAFullDiskIsReported(t *testing.T) {
	t.Parallel()
	g := newRestorer(t, "")
	said, err := g.receive("trap '' XFSZ; ulimit -f 8; ", g.stream(strings.Repeat("x", 1<<14)))
	if err == nil || !strings.HasPrefix(said, "the backup cannot be stored: ") {
		t.Fatal(said, err)
	}
	g.write("/stream", "")
	g.boot(false)
	if report := g.read("/dev/console"); !strings.Contains(report, "so give this node a larger disk: ") {
		t.Errorf("the console has %q", report)
	}
}

func TestOnlyTheNodeOfARestoreGetsItsFilesAndNovaTakesThem(t *testing.T) {
	cluster, node := restoring()
	for _, format := range []schema.BootFormat{schema.BootIgnition, schema.BootCloudInit} {
		node.Set.Machine.Boot = format
		if _, size := NewBuilder(providers.Request{Cluster: cluster}, Site{}).Prepare(&providers.Resource{}, node); size == 0 || size > schema.MaxInlineIgnition {
			t.Errorf("%s has %d bytes", format, size)
		}
	}
	node.Join.Handover = nil
	for name := range joinFiles(t, cluster, node) {
		if strings.Contains(name, "restore") || strings.Contains(name, "handover") {
			t.Errorf("the first node of a new cluster has %s", name)
		}
	}
}
