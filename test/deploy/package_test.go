//go:build lab

package deploy

import (
	"debug/elf"
	"os/exec"
	"strings"
	"testing"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// TestLabPackages builds a release from a clone of the last commit, and installs it on this machine.
func TestLabPackages(t *testing.T) {
	if exec.Command("dpkg", "--status", "planctl").Run() == nil {
		t.Fatal("planctl is installed here, and this test would remove it")
	}
	clone := t.TempDir()
	sh(t, "../..", `git clone -q "file://$PWD" `+clone)
	// Without -trimpath the dependencies come from Go's build cache.
	sh(t, clone, "make dist PLATFORMS=linux/$(go env GOARCH) DIST_FLAGS=-ldflags=-s; cd dist; sha256sum -c SHA256SUMS")
	binary := sh(t, clone, `ls "$PWD"/dist/planctl-linux-*`)

	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	version := strings.Fields(sh(t, clone, binary+" version"))[1]
	if names := sh(t, clone, "git rev-parse --short=12 HEAD; git tag --points-at HEAD"); !strings.Contains("\n"+names+"\n", "\n"+version[strings.LastIndex(version, "-")+1:]+"\n") {
		t.Errorf("the version is %s, and the commit %s", version, names)
	}

	t.Cleanup(func() { sh(t, "/", "dpkg --purge planctl; test ! -e /usr/bin/planctl; test ! -e /etc/planctl") })
	sh(t, clone, "dpkg --install --path-include='/usr/share/*' dist/*.deb")
	const files = "/usr/bin/planctl /usr/lib/systemd/system/planctl.service /etc/planctl/planctl.env " +
		"/usr/share/man/man1/planctl.1.gz /usr/share/bash-completion/completions/planctl /usr/share/fish/vendor_completions.d/planctl.fish"
	sh(t, clone, "for f in "+files+"; do test -s $f; rpm -qlp dist/*.rpm | grep -x $f; done")

	t.Run("the clone's binary", func(t *testing.T) {
		t.Parallel()
		sh(t, t.TempDir(), "env -i "+binary+` demo; test -z "$(ls -A)"`)
	})
	t.Run("the installed binary, as its user", func(t *testing.T) {
		t.Parallel()
		sh(t, "/", `runuser -u planctl -- env -i sh -ec 'cd "$(mktemp -d)"; /usr/bin/planctl demo; rmdir "$PWD"'`)
	})
	t.Run("the unit and the manual page", func(t *testing.T) {
		t.Parallel()
		if complaints := sh(t, "/", "systemd-analyze verify /usr/lib/systemd/system/planctl.service; man --warnings planctl >/dev/null"); complaints != "" {
			t.Error(complaints)
		}
		sh(t, "/", "systemd-analyze security --offline=true --threshold=20 /usr/lib/systemd/system/planctl.service")
	})
}
