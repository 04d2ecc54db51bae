package installer

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/providers"
)

var plainJob = Job{Need: Need{Version: version}, InstallConfig: []byte("secret")}

// scripted returns an installer that runs a script for each create.
func scripted(t *testing.T, script string) *Folder {
	dir := t.TempDir()
	write(t, dir+"/openshift-install", "#!/bin/sh\n[ $1 = create ] || { echo $0 "+version+"; exit; }\n"+script, 0o700)
	return must(Open(dir, ""))
}

// hanging returns an installer whose script holds a pipe open, and a function that waits until it has begun.
// The pipe ends once all its processes have.
func hanging(t *testing.T, script string) (folder *Folder, begun func() (dir string, pipe io.Reader)) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	return scripted(t, "exec 3> "+fifo+"\n"+script), func() (string, io.Reader) {
		file := must(os.Open(fifo))
		t.Cleanup(func() { file.Close() })
		pipe := bufio.NewReader(file)
		return strings.TrimSpace(must(pipe.ReadString('\n'))), pipe
	}
}

func TestARunSeesOnlyItsOwnFolderAndCloud(t *testing.T) {
	for _, name := range []string{"OS_CLOUD", "OS_PASSWORD", "PLANCTL_AGE_KEY", "OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE", "KUBECONFIG", "HTTPS_PROXY"} {
		t.Setenv(name, "outer")
	}
	temp := privateTemp(t)
	folder := scripted(t, "{ ls -ld .; env; ls; cat - clouds.yaml; } > $4/metadata.json; exit 1")
	seen := func(job Job) string {
		files, _ := folder.Run(t.Context(), job)
		return string(files[MetadataFile])
	}
	got := seen(plainJob)
	for _, want := range []string{"drwx------", "\nHOME=" + temp + "/", "TMPDIR=" + temp + "/", "XDG_CACHE_HOME=" + temp + "/"} {
		if !strings.Contains(got, want) || strings.Contains(got, "outer") || strings.Contains(got, "clouds") {
			t.Fatalf("want %q, and nothing of planctl's, in\n%s", want, got)
		}
	}
	view := viewOf(t, `openshift: platform: "openstack"`)
	got = seen((&Check{Program: folder, Clouds: clouds.FromYAML([]byte(cloudsYAML))}).prepare(t.Context(), view).job)
	if strings.Count(got, "outer") != 1 || !strings.Contains(got, "HTTPS_PROXY=outer") || strings.Contains(got, "east-hunter2") || !strings.Contains(got, "region_name: two") {
		t.Errorf("want the proxy and only the cluster's own cloud in\n%s", got)
	}
}

func TestTheInstallerReadsTheCloudAsPlanctlDoes(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.StartTLS()
	server.Close()
	for _, name := range []string{"east", "planctl-cluster-edge"} {
		want, dir := must(clouds.Load(clouds.FromYAML([]byte(cloudsYAML)), name, "two")), t.TempDir()
		want.CACert = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		want.TLS = &tls.Config{Certificates: server.TLS.Certificates}
		if err := writeCloud(dir, &want); err != nil {
			t.Fatal(err)
		}
		got := must(clouds.Load(clouds.FromFile(dir+"/clouds.yaml"), name, ""))
		if !reflect.DeepEqual(got.Auth, want.Auth) || got.Endpoint.Region != "two" || !slices.Equal(got.CACert, want.CACert) || len(got.TLS.Certificates) != 1 {
			t.Errorf("%s differs:\n%s", name, must(os.ReadFile(dir+"/clouds.yaml")))
		}
	}
}

func TestHowARunFails(t *testing.T) {
	view := viewOf(t, "")
	privateTemp(t)
	for _, c := range []struct {
		script, want string
		refusal      bool
	}{
		{`printf 'level=info msg=hello\nlevel=error msg=bad "x":\nlevel=error msg=  why\n' >&2; exit 3`, `refuses: bad "x": why`, true},
		{`printf 'level=fatal msg="old \\"x\\""\r\n' >&2; exit 1`, `refuses: old "x"`, true},
		{`echo panic: oops >&2; exit 2`, "refuses: panic: oops", true},
		{`head -c 3000000 /dev/zero | tr '\0' x >&2; printf '\nlevel=error msg=last' >&2; exit 1`, "refuses: last", true},
		{`mkdir $4/ro; : > $4/ro/f; chmod 500 $4/ro; exit 4`, "refuses: it ends with exit status 4", true},
		{`ln -sf /etc/passwd $4/metadata.json`, "refuses: it has written no metadata.json", true},
		{`kill -9 $$`, "signal: killed", false},
		{`rm $0`, "it cannot start: no such file or directory", false},
	} {
		err := create(t, &Check{Program: scripted(t, c.script)}, view)
		if _, refused := errors.AsType[*providers.Refusal](err); err == nil || refused != c.refusal || !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.script, err, c.want)
		}
	}
}

func TestTheTimeLimitIsNoRefusal(t *testing.T) {
	privateTemp(t)
	folder := scripted(t, "exec sleep 600")
	must(folder.Describe(t.Context(), plainJob.Need))
	folder.runLimit = 20 * time.Millisecond
	_, err := folder.Run(t.Context(), plainJob)
	if _, refused := errors.AsType[*ExitError](err); err == nil || refused {
		t.Errorf("got %v", err)
	}
}

func TestACancelEndsAllThatTheInstallerHasStarted(t *testing.T) {
	privateTemp(t)
	folder, begun := hanging(t, "sleep 3600 & pwd >&3; wait")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := folder.Run(ctx, plainJob)
		ended <- err
	}()
	_, pipe := begun()
	cancel()
	must(io.ReadAll(pipe))
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

const doomedVariable = "DOOMED_RUN"

// runIfDoomed makes this process a planctl that runs an installer until it is killed.
func runIfDoomed() {
	if dir := os.Getenv(doomedVariable); dir != "" {
		must(must(Open(dir, "")).Run(context.Background(), plainJob))
	}
}

func TestAKillEndsTheInstallerAndTheNextStartRemovesItsFolder(t *testing.T) {
	temp := privateTemp(t)
	folder, begun := hanging(t, "echo $$ $PWD >&3; exec sleep 3600")
	planctl := exec.Command(must(os.Executable()))
	planctl.Env = append(os.Environ(), doomedVariable+"="+folder.dir)
	if err := planctl.Start(); err != nil {
		t.Fatal(err)
	}
	line, pipe := begun()
	pid, dir, _ := strings.Cut(line, " ")
	other, link := t.TempDir(), filepath.Join(temp, workspacePrefix+"1")
	write(t, other+"/kept", "", 0o600)
	if err := os.Symlink(other, link); err != nil {
		t.Fatal(err)
	}
	RemoveLeftovers()
	if _, err := os.Stat(dir + "/assets/install-config.yaml"); err != nil {
		t.Error("a live run has lost its folder: ", err)
	}
	_, _ = planctl.Process.Kill(), planctl.Wait()
	if runtime.GOOS != "linux" {
		_ = exec.Command("kill", pid).Run() // Nothing ties it to planctl there.
	}
	must(io.ReadAll(pipe))
	RemoveLeftovers()
	if err := errors.Join(os.Remove(other+"/kept"), os.Remove(link)); err != nil {
		t.Error("a link was taken for a run's folder: ", err)
	}
}
