//go:build lab

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

const (
	kubeLabDir  = "../lab/kubernetes"
	kubeVersion = "1.34.3"
	// keepVariable leaves the guests of a failed test up, and has the next run go on from the stage that failed.
	keepVariable = "KUBE_LAB_KEEP"
	// joinFailed begins the line with which a node gives up.
	joinFailed = "planctl: join failed: "
)

// A kubeLab runs one test's Kubernetes guests, in stages that take minutes each.
type kubeLab struct {
	t    *testing.T
	host *harness.Hypervisor
	// name begins that of each guest.
	name string
	// dir has the keys, the plans, and a file for each stage that has passed.
	dir string
	// image is that of a plan which names none.
	image string
	began time.Time
	// patience bounds each wait.
	patience time.Duration
	// address finds a guest.
	address func(node string) string
	// job, if set, is a command whose failure ends a wait.
	job *harness.Job
	// consoleStart is how long each serial log was before the test.
	consoleStart map[string]int
	// excused, if set, is part of the failed joins that the test causes.
	excused string
}

// newKubeLab takes the versions of its image, as kubeImage does.
func newKubeLab(t *testing.T, name string, versions ...string) *kubeLab {
	t.Helper()
	host := harness.NewHypervisor(t)
	l := &kubeLab{
		t: t, host: host, name: name, dir: t.TempDir(), image: kubeImage(t, versions...), began: time.Now(),
		patience: 20 * time.Minute, address: host.Address, consoleStart: map[string]int{},
	}
	if os.Getenv(keepVariable) != "" {
		l.keep()
	}
	for _, node := range host.Consoles(name) {
		l.consoleStart[node] = len(host.Console(node))
	}
	if !l.has("ssh") {
		harness.NewShell(t).Run(0, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", l.path("ssh"))
	}
	t.Cleanup(l.showGuests)
	return l
}

// kubeImage returns a guests' image, which takes minutes unless it has been built before. It runs
// the first version, or else kubeVersion, and has the containers of the others too.
func kubeImage(t *testing.T, versions ...string) string {
	t.Helper()
	if len(versions) == 0 {
		versions = []string{kubeVersion}
	}
	build := exec.CommandContext(t.Context(), kubeLabDir+"/image.sh", versions...)
	build.Stderr = t.Output()
	path, err := build.Output()
	if err != nil {
		t.Fatalf("image.sh: %v", err)
	}
	return strings.TrimSpace(string(path))
}

// keep moves the test to a folder that lasts as long as the lab, and to the fleet that a failed run has left.
func (l *kubeLab) keep() {
	l.dir, l.host.Keep = harness.HostPath("kept/"+l.name), true
	if l.has("fleet") {
		l.host.Fleet = l.read("fleet")
	}
	l.must(os.MkdirAll(l.dir, 0o700))
	l.save("fleet", l.host.Fleet)
	l.t.Cleanup(func() {
		if !l.t.Failed() {
			l.must(os.RemoveAll(l.dir))
			return
		}
		l.t.Logf("The guests stay up, and %s has their keys and plans. Run the test again to go on, or end them with lab.sh down.", l.dir)
	})
}

func (l *kubeLab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *kubeLab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *kubeLab) has(name string) bool {
	_, err := os.Stat(l.path(name))
	return err == nil
}

func (l *kubeLab) read(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(l.path(name))
	l.must(err)
	return strings.TrimSpace(string(text))
}

func (l *kubeLab) save(name, text string) {
	l.t.Helper()
	l.must(os.WriteFile(l.path(name), []byte(text), 0o600))
}

func elapsed(since time.Time) time.Duration { return time.Since(since).Round(time.Second) }

func (l *kubeLab) logf(format string, args ...any) {
	fmt.Fprintf(l.t.Output(), "%7s %s\n", elapsed(l.began), fmt.Sprintf(format, args...))
}

func (l *kubeLab) echo(line string) { l.logf("planctl | %s", line) }

// stage runs one part of the test, unless it has passed on these guests before.
func (l *kubeLab) stage(name string, run func()) {
	l.t.Helper()
	if l.has("passed " + name) {
		l.logf("=== %s: passed in an earlier run", name)
		return
	}
	l.logf("=== %s", name)
	began := time.Now()
	run()
	l.logf("=== %s: took %s", name, elapsed(began))
	l.save("passed "+name, "")
}

// await waits until try returns nil. It gives up at once when a node says that it cannot join, or the job fails.
func (l *kubeLab) await(what string, try func() error) {
	l.t.Helper()
	began, told := time.Now(), time.Now()
	for err := try(); err != nil; err = try() {
		for _, cause := range l.joinFailures() {
			if l.excused == "" || !strings.Contains(cause, l.excused) {
				l.t.Fatalf("waiting for %s: a join has failed: %s", what, cause)
			}
		}
		if l.job != nil {
			if status, _ := l.job.Ended(); status != 0 {
				l.t.Fatalf("waiting for %s: planctl has ended with the status %d: %v", what, status, err)
			}
		}
		if time.Since(began) > l.patience {
			l.t.Fatalf("waiting for %s: %v", what, err)
		}
		if time.Since(told) > time.Minute {
			told = time.Now()
			l.logf("waiting for %s: %v", what, err)
		}
		time.Sleep(3 * time.Second) // each question takes CPU from the guests
	}
}

// joinFailures returns the causes that nodes have printed since the test began.
func (l *kubeLab) joinFailures() (causes []string) {
	for _, node := range l.host.Consoles(l.name) {
		console := l.host.Console(node)
		if start := l.consoleStart[node]; start <= len(console) {
			console = console[start:]
		}
		for line := range strings.Lines(console) {
			if _, cause, found := strings.Cut(line, joinFailed); found && strings.HasSuffix(cause, "\n") {
				causes = append(causes, strings.TrimSpace(cause))
			}
		}
	}
	return causes
}

// run runs a program in the lab's network. It also works in a cleanup.
func (l *kubeLab) run(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := l.host.Command(append([]string{"timeout", "120"}, args...)...)
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.dir}, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(args[0]), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(stdout)), err
}

// ssh runs a line of shell in a guest, as the image's default user.
func (l *kubeLab) ssh(node, line string) (string, error) {
	address := l.address(node)
	if address == "" {
		return "", fmt.Errorf("%s has no address", node)
	}
	return l.run("ssh", "-F", "none", "-i", l.path("ssh"), "-o", "BatchMode=yes", "-o", "ConnectTimeout=60", "-o", "LogLevel=error",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "debian@"+address, line)
}

const guestReport = `ip -brief address; ip route; uptime
sudo tail -n 15 /var/log/cloud-init-output.log
journal() { echo "--- $2"; sudo journalctl --no-pager --no-hostname -o short-monotonic -n "$1" -u "$2" | cut -c -400; }
journal 80 planctl-kubeadm; journal 20 keepalived; journal 30 kubelet`

// showGuests logs what the guests of a failed test know. The hypervisor adds their consoles.
func (l *kubeLab) showGuests() {
	if !l.t.Failed() {
		return
	}
	for _, node := range l.host.Domains() {
		report, err := l.ssh(node, guestReport)
		l.logf("%s:\n%s", node, cmp.Or(report, fmt.Sprint(err)))
	}
}
