//go:build lab

package cloudinit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// merged is what testdata/merge.py prints.
type merged struct {
	HostName                       string
	Commands, Keys, Files, Scripts []string
}

// unpackCloudInit returns the folder of Debian's cloud-init. Installing the package would enable its services.
func unpackCloudInit(t *testing.T) string {
	unpack := exec.Command("sh", "-c", "apt-get download cloud-init && dpkg-deb --extract cloud-init_*.deb .")
	unpack.Dir = t.TempDir()
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(unpack.Dir, "usr/lib/python3/dist-packages")
}

// It needs the packages python3-yaml, python3-jinja2, python3-jsonpatch and python3-requests.
func TestLabCloudInitLosesNeitherSide(t *testing.T) {
	const (
		lists   = "hostname: theirs\nruncmd: [echo grüß €]\nssh_authorized_keys: [theirs]\nwrite_files: [{path: /theirs, content: east}]\n"
		awkward = " \"a\": #b\\n\n\t{{ c }}\n\n"
		binary  = "ü\r\n\x00\xff"
	)
	file := func(path, content string) string { return fmt.Sprintf("%s %x", path, content) }
	files := []string{file("/plain ü", awkward), file("/binary", binary), file(writtenMarker, "")}
	both := merged{
		"no", []string{"echo grüß €"}, []string{"theirs", "ours"},
		slices.Concat([]string{file("/theirs", "east")}, files), []string{"runcmd", "zz-planctl"},
	}
	script := merged{"no", nil, []string{"ours"}, files, []string{"user", "zz-planctl"}}

	library := unpackCloudInit(t)
	program, err := filepath.Abs("testdata/merge.py")
	must(t, err)
	for name, c := range map[string]struct {
		source string
		limit  int
		want   merged
	}{
		"config":      {"#cloud-config\n" + lists, noLimit, both},
		"compressed":  {"#cloud-config\n" + lists, 0, both},
		"replaces":    {"#cloud-config\nmerge_how: dict(replace)+list(replace)\n" + lists, noLimit, both},
		"keeps":       {"#cloud-config\nmerge_type: [{name: dict, settings: [no_replace]}]\n" + lists, noLimit, both},
		"template":    {"## template: jinja\n#cloud-config\n" + lists + "{% if v1.region != 'east' %}runcmd: []{% endif %}\n", noLimit, both},
		"script":      {"#!/bin/sh\necho ü\n", noLimit, script},
		"made script": {"## template: jinja\n#!/bin/sh\necho {{ v1.region }}\n", noLimit, script},
		"empty":       {"#cloud-config\n", noLimit, merged{"no", nil, []string{"ours"}, files, []string{"zz-planctl"}}},
	} {
		t.Run(name, func(t *testing.T) {
			data := &UserData{Source: parse(t, c.source), HostName: "no", SSHKeys: []string{"ours"}}
			data.SetFile("/plain ü", 0o644, []byte(awkward))
			data.SetFile("/binary", 0o644, []byte(binary))

			var complaints bytes.Buffer
			python := exec.Command("/usr/bin/python3", program)
			python.Dir, python.Env = t.TempDir(), append(os.Environ(), "PYTHONPATH="+library)
			python.Stdin, python.Stderr = bytes.NewReader(encoded(t, data, c.limit)), &complaints
			output, err := python.Output()
			if err != nil || complaints.Len() > 0 {
				t.Fatalf("%v: %s", err, &complaints)
			}
			var got merged
			must(t, json.Unmarshal(output, &got))
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
