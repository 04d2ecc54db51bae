package cloudinit

import (
	"os/exec"
	"strings"
	"testing"
)

const installed = "[Install]\nWantedBy=multi-user.target\n"

// runLastScript returns the calls of a systemctl that knows no missing.service. marker stands for the last file.
func runLastScript(data *UserData, marker string) (string, error) {
	const systemctl = `systemctl() { echo "$*"; case "$*" in *missing.service*) return 1; esac; }` + "\n"
	script := exec.Command("/bin/sh", "-c", systemctl+strings.Replace(data.lastScript(), writtenMarker, marker, 1))
	script.Env = []string{"PATH=/nonexistent"}
	calls, err := script.CombinedOutput()
	return string(calls), err
}

func TestUnitsEndAsAfterABoot(t *testing.T) {
	data, on, off := &UserData{}, new(true), new(false)
	data.SetUnit("own.service", installed, on)
	data.SetUnit(`it's $(a)\x2d.mount`, installed, on)
	data.SetUnit("image.service", "", on)
	data.SetUnit("timed.service", "[Service]\n", on)
	data.SetUnit("many@.service", installed, on)
	data.SetDropIn("tuned.service", "a.conf", "[Service]\n")
	data.SetUnit("tuned.service", "", nil)
	data.SetUnit("overruled.service", installed, on)
	data.SetUnit("overruled.service", "", off)
	want := `disable --no-reload -- overruled.service
enable --no-reload -- own.service it's $(a)\x2d.mount image.service many@.service
daemon-reload
stop --no-block -- overruled.service
try-restart --no-block -- timed.service tuned.service
restart --no-block -- own.service it's $(a)\x2d.mount
start --no-block -- image.service
`
	if got, err := runLastScript(data, "/"); got != want || err != nil {
		t.Errorf("got %v and\n%swant\n%s", err, got, want)
	}
}

func TestAMissingUnitStopsNoOther(t *testing.T) {
	data := &UserData{}
	data.SetUnit("missing.service", "", new(true))
	data.SetUnit("own.service", installed, new(true))
	got, err := runLastScript(data, "/")
	if err == nil || !strings.Contains(got, "enable --no-reload -- own.service\n") || !strings.Contains(got, "restart --no-block -- own.service\n") {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestNoUnitStartsWithoutItsFiles(t *testing.T) {
	data := &UserData{Alarm: "echo alarm\n"}
	data.SetUnit("own.service", installed, new(true))
	if got, err := runLastScript(data, "/nonexistent"); got != "alarm\n" || err == nil {
		t.Errorf("got %v and\n%s", err, got)
	}
}
