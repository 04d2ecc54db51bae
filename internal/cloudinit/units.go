package cloudinit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	unitFolder = "/etc/systemd/system"
	// writtenMarker is the last of write_files. cloud-init gives that list up at the first item that fails.
	writtenMarker = "/var/lib/planctl/files-written"
)

// A unit is what the last script has to know of a systemd unit.
type unit struct {
	name string
	// enabled is nil to leave that as it is.
	enabled *bool
	// own is true if planctl writes the unit itself, and installs if that or a drop-in says when it starts.
	own, installs bool
	// changed is true if it may be running with an older text.
	changed bool
}

var installSection = regexp.MustCompile(`(?m)^\s*\[Install\]`)

func (u *UserData) unit(name string) *unit {
	if i := slices.IndexFunc(u.units, func(known *unit) bool { return known.name == name }); i >= 0 {
		return u.units[i]
	}
	u.units = append(u.units, &unit{name: name})
	return u.units[len(u.units)-1]
}

// SetUnit gives a systemd unit its text, unless that is empty, and says whether it is enabled, unless that is nil.
func (u *UserData) SetUnit(name, text string, enabled *bool) {
	unit := u.unit(name)
	if text != "" {
		u.SetFile(path.Join(unitFolder, name), 0o644, []byte(text))
		unit.own, unit.changed, unit.installs = true, true, unit.installs || installSection.MatchString(text)
	}
	if enabled != nil {
		unit.enabled = enabled
	}
}

// SetDropIn writes one of a unit's drop-in files.
func (u *UserData) SetDropIn(name, dropIn, text string) {
	u.SetFile(path.Join(unitFolder, name+".d", dropIn), 0o644, []byte(text))
	unit := u.unit(name)
	unit.changed, unit.installs = true, unit.installs || installSection.MatchString(text)
}

// verbs returns what systemctl is to do about the unit's next boots, and about this one. Either may be empty.
func (u *unit) verbs() (later, now string) {
	switch {
	case u.enabled != nil && !*u.enabled:
		later, now = "disable", "stop"
	case u.enabled != nil && (u.installs || !u.own) && u.changed:
		later, now = "enable", "restart"
	case u.enabled != nil && !u.own:
		later, now = "enable", "start"
	case u.changed:
		// Without [Install], a unit waits for its timer or socket, as it would on any other boot.
		now = "try-restart"
	}
	if strings.Contains(u.name, "@.") {
		now = "" // Only the instances of a template run.
	}
	return later, now
}

// systemctl enables none of a list if one is unknown, so that list is tried again unit by unit.
const enableFunction = `set_units() {
	verb=$1
	shift
	systemctl "$verb" --no-reload -- "$@" && return
	for unit; do systemctl "$verb" --no-reload -- "$unit" || status=1; done
}
`

// lastScript runs after the user's commands, which may install what the units need. It waits for no unit, and
// starts few processes.
func (u *UserData) lastScript() string {
	var script strings.Builder
	fmt.Fprintf(&script, "#!/bin/sh\n# Written by planctl.\nif [ ! -e %s ]; then\n%s\texit 1\nfi\n", writtenMarker, u.Alarm)
	if len(u.units) == 0 {
		return script.String()
	}
	names := map[string]string{}
	for _, unit := range u.units {
		later, now := unit.verbs()
		names[later] += " " + shellWord(unit.name)
		names[now] += " " + shellWord(unit.name)
	}
	call := func(format string, verbs ...string) {
		for _, verb := range verbs {
			if names[verb] != "" {
				fmt.Fprintf(&script, format, verb, names[verb])
			}
		}
	}
	script.WriteString("status=0\n" + enableFunction)
	call("set_units %s%s\n", "disable", "enable")
	script.WriteString("systemctl daemon-reload || status=1\n")
	// A unit that the image lacks is not running, which is all that these two ask.
	call("systemctl %s --no-block --%s\n", "stop", "try-restart")
	call("systemctl %s --no-block --%s || status=1\n", "restart", "start")
	script.WriteString("exit $status\n")
	return script.String()
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
