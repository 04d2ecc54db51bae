package boot

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstallerInstallsOnlyWhatIsMissing(t *testing.T) {
	const (
		installs = `echo "${0##*/} $*"; case "$*" in *install*) /bin/cp "$0" "$PATH/tool"; esac`
		fails    = "exit 100"
	)
	for name, c := range map[string]struct {
		programs     map[string]string
		run, console string
	}{
		"present":    {programs: map[string]string{"tool": "", "apt-get": installs}},
		"apt-get":    {programs: map[string]string{"apt-get": installs}, run: "--force-confold --no-install-recommends install tool\n"},
		"dnf":        {programs: map[string]string{"dnf": installs}, run: "dnf -qy install tool\n"},
		"zypper":     {programs: map[string]string{"zypper": installs}, run: "zypper --non-interactive install tool\n"},
		"no mirror":  {programs: map[string]string{"apt-get": fails}, console: "planctl: this image has no tool, and its package could not be installed"},
		"no manager": {console: "planctl: this image has no tool, and no apt-get"},
	} {
		folder := t.TempDir()
		for program, text := range c.programs {
			if err := os.WriteFile(filepath.Join(folder, program), []byte("#!/bin/sh\n"+text), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		script := exec.Command("bash", "-c", installerScript, "install.sh", "tool", filepath.Join(folder, "console"))
		script.Env = []string{"PATH=" + folder}
		run, err := script.Output()
		console, _ := os.ReadFile(filepath.Join(folder, "console"))
		if (err != nil) != (c.console != "") || !strings.HasPrefix(string(console), c.console) ||
			!strings.HasSuffix(string(run), c.run) || c.run == "" && len(run) > 0 {
			t.Errorf("%s: ran %q, wrote %q to the console, and ended with %v", name, run, console, err)
		}
	}
}
