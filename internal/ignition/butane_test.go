package ignition

import (
	"strings"
	"testing"
)

const (
	butaneHead   = "variant: fcos\nversion: 1.5.0\n"
	butaneConfig = butaneHead + `storage:
  files:
    - path: /etc/motd
      mode: 0644
      contents:
        inline: |
          aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
`
)

// Butane's own program would compress this file, with a result that depends on the release of Go.
func TestButaneHashesAsItsIgnition(t *testing.T) {
	want, err := Parse([]byte(`{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/motd", "mode": 420,
		"contents": {"compression": "", "source": "data:,` + strings.Repeat("a", 88) + `%0A"}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{butaneConfig, "\ufeff\r\n# A comment\r\n" + strings.ReplaceAll(butaneConfig, "\n", "\r\n")} {
		if got, err := Parse([]byte(text)); err != nil {
			t.Errorf("%q %v", text, err)
		} else if got.Canonical() != want.Canonical() {
			t.Errorf("%q gives\n%s, want\n%s", text, got.Canonical(), want.Canonical())
		}
	}
}

func TestButaneForOpenShiftIsNoMachineConfig(t *testing.T) {
	config, err := Parse([]byte("variant: openshift\nversion: 4.16.0\nmetadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}\n" +
		"storage: {files: [{path: /etc/a}]}\nstoreage: {}\n"))
	if err != nil || !config.HasFile("/etc/a") || config.UnknownKey() != "storeage" {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestButaneFaults(t *testing.T) {
	for text, want := range map[string]string{
		butaneHead + "storage:\n  files:\n    - path: s3cret\n":                                  "at storage.files.0.path, on line 5: path not absolute",
		butaneHead + "storage:\n  files:\n    - path: /a\n      mode: s3cret\n":                  "near line 6",
		butaneHead + "storage:\n\tfiles: s3cret\n":                                               "near line 4",
		butaneHead + "storage:\n  files:\n    - path: /a\n      contents: {local: butane.go}\n":  "names a local file at storage.files.0.contents.local, on line 6",
		butaneHead + "storage:\n  trees:\n    - local: .\n":                                      "names a local file at storage.trees.0",
		butaneHead + "systemd:\n  units:\n    - {name: a.service, contents_local: butane.go}\n":  "names a local file at systemd.units.0.contents_local",
		butaneHead + "passwd:\n  users:\n    - {name: a, ssh_authorized_keys_local: [add.go]}\n": "names a local file at passwd.users.0.ssh_authorized_keys_local",
		"variant: s3cret\nversion: 1.0.0\n":                                                      "has no variant and version",
		"#cloud-config\nruncmd: [s3cret]\n":                                                      "name it in cloudInit",
		"s3cret":                                                                                 "is neither Ignition's JSON nor Butane",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
