package installer

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// reporting is a script that gives a version, more lines of that command, and its own path as its stream.
func reporting(version, more string) string {
	return "#!/bin/sh\n[ $1 = version ] && printf '%s " + version + "\\n" + more + "' \"$0\" || printf %s \"$0\"\n"
}

func TestTheInstallerOfAVersionIsChosen(t *testing.T) {
	dir, elsewhere := filepath.Join(t.TempDir(), "my installers"), t.TempDir()
	privateTemp(t)
	for name, script := range map[string]string{
		"openshift-install":             reporting("4.22.30", ""),
		"a-arm/openshift-install":       reporting(version, `release architecture arm64\n`),
		"b/openshift-install-fips":      reporting(version, `release architecture amd64\n`),
		"c-multi/openshift-install":     reporting(version, `release architecture multi\ndefault architecture amd64\n`),
		"d [1]/openshift-install":       reporting(version, `built from commit 1\nrelease architecture amd64\n`),
		"e/deeper/openshift-install":    reporting("4.20.0", ""),
		"openshift-install-4.20.0-liar": reporting("4.20.1", ""),
	} {
		write(t, filepath.Join(dir, name), script, 0o700)
	}
	write(t, elsewhere+"/openshift-install", reporting("4.21.0", ""), 0o700)
	if err := cmp.Or(os.Symlink(elsewhere, dir+"/linked"), os.Symlink(elsewhere+"/openshift-install", dir+"/openshift-install-link")); err != nil {
		t.Fatal(err)
	}
	folder := must(Open(dir, ""))
	for need, want := range map[Need]string{
		{Version: version}:                          "d [1]/openshift-install",
		{Version: version, FIPS: true}:              "b/openshift-install-fips",
		{Version: version, Architecture: "arm64"}:   "a-arm/openshift-install",
		{Version: version, Architecture: "ppc64le"}: "c-multi/openshift-install",
		{Version: "4.21.0"}:                         "linked/openshift-install",
		{Version: "4.20.0"}:                         "",
	} {
		release, err := folder.Describe(t.Context(), need)
		if got := strings.TrimPrefix(string(release.Stream), dir+"/"); got != want || (err != nil) != (want == "") {
			t.Errorf("%+v: got %q and %v, want %q", need, got, err, want)
		}
	}
}

func TestAFolderWithoutTheVersionSaysWhatItHas(t *testing.T) {
	dir, plans := t.TempDir(), t.TempDir()
	privateTemp(t)
	never := "#!/bin/sh\n: > " + plans + "/ran\n"
	for name, script := range map[string]string{
		"oc": never, "README.md": never, "openshift-install-linux.tar.gz": never, "..data/openshift-install": never,
		"openshift-install-arm":   reporting("4.21.1", `release architecture arm64\n`),
		"openshift-install-glibc": "#!/bin/sh\necho 'GLIBC_2.34 not found' >&2; exit 1",
		"openshift-install-mac":   "\xcf\xfa\xed\xfe",
		"openshift-install-mute":  "#!/bin/sh\n",
		"openshift-install-old":   "#!/no/such/loader\n",
	} {
		write(t, filepath.Join(dir, name), script, 0o700)
	}
	write(t, dir+"/openshift-install", never, 0o600)
	write(t, plans+"/tool", never, 0o700)
	if err := os.Symlink(plans+"/tool", dir+"/openshift-install-pushed"); err != nil {
		t.Fatal(err)
	}
	_, err := must(Open(dir, plans)).Describe(t.Context(), Need{Version: version})
	for _, want := range []string{
		"clients/ocp/4.22.3/", "which has openshift-install-arm (4.21.1 for arm64), openshift-install (not executable)", "GLIBC_2.34", ".tar.gz (an archive",
		"-mac (it cannot start: exec format error)", "-mute (it reports no version)", "dynamic loader", "-pushed (within the plans' repository",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
	if _, err := os.Stat(plans + "/ran"); err == nil {
		t.Error("a file was run that is no installer")
	}
}

func TestOnlyANewOrChangedFileIsAsked(t *testing.T) {
	dir, log := t.TempDir(), filepath.Join(t.TempDir(), "asked")
	privateTemp(t)
	counted := func(version string) string { return reporting(version, "") + "printf . >> " + log }
	write(t, dir+"/openshift-install", counted("4.21.0"), 0o700)
	folder := must(Open(dir, ""))
	expect := func(version string, found bool, asked int) {
		t.Helper()
		_, err := folder.Describe(t.Context(), Need{Version: version})
		if got := len(must(os.ReadFile(log))); (err == nil) != found || got != asked {
			t.Errorf("%s: got %v after %d questions, want %d", version, err, got, asked)
		}
	}
	expect(version, false, 1)
	expect(version, false, 1)
	write(t, dir+"/new/openshift-install", counted(version), 0o700)
	expect(version, true, 3)
	expect(version, true, 3)
	write(t, dir+"/new/openshift-install", counted("4.22.10"), 0o700)
	expect(version, false, 4)
}

func TestAFolderThatStopsTheStart(t *testing.T) {
	plans, other := t.TempDir(), t.TempDir()
	write(t, plans+"/bin/openshift-install", "", 0o700)
	if err := cmp.Or(os.Symlink(plans+"/bin", other+"/in"), os.Symlink(other, plans+"/out")); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{
		other + "/none": "is not a folder", plans + "/bin/openshift-install": "is not a folder", t.TempDir(): "is empty",
		plans: "within the plans'", plans + "/bin": "within the plans'", other + "/in": "within the plans'", plans + "/out": "within the plans'",
	} {
		if _, err := Open(dir, plans); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}
