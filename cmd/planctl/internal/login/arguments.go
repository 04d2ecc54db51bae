package login

import (
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

// Options are what the user has typed.
type Options struct {
	User, Jump string
	// Identities and Settings are for ssh's -i and -o.
	Identities, Settings []string
	Command              []string
}

var proxySetting = regexp.MustCompile(`(?i)^\s*proxy(jump|command)\b`)

func (o Options) namesProxy() bool { return slices.ContainsFunc(o.Settings, proxySetting.MatchString) }

// Command returns ssh's command line, and why it may not get through, if there is a reason.
func Command(t Target, o Options) (words []string, doubt string, err error) {
	r, err := t.route(o)
	if err != nil {
		return nil, "", err
	}
	words = []string{"ssh"}
	switch {
	case r.host != "":
		words = append(words, "-o", "ProxyJump="+r.host)
	case r.node != nil:
		words = append(words, "-o", "ProxyCommand="+o.proxyCommand(*r.node, r.to))
	}
	return slices.Concat(words, o.arguments(r.to), o.Command), r.doubt, nil
}

// proxyCommand stands in for ProxyJump, which would give the jump node neither the keys nor an alias.
func (o Options) proxyCommand(jump, to hop) string {
	if jump.user != "" && jump.user != to.user {
		o.User = "" // That is meant for another kind of image.
	}
	// ssh replaces what follows a percent sign before the shell sees the line.
	return `ssh -W "[%h]:%p" ` + strings.ReplaceAll(ShellLine(o.arguments(jump)), "%", "%%")
}

var notInAlias = regexp.MustCompile(`[^a-z0-9]+`)

// arguments puts the user's settings first, as ssh takes the first of each.
func (o Options) arguments(to hop) (words []string) {
	if o.User != "" {
		words = append(words, "-l", o.User)
	}
	for _, file := range o.Identities {
		words = append(words, "-i", file)
	}
	// A replacement gets its predecessor's address, so its key is filed under the VM's ID alone.
	own := []string{"HostKeyAlias=planctl-" + notInAlias.ReplaceAllString(strings.ToLower(to.id), "-"), "CheckHostIP=no"}
	if o.User == "" && to.user != "" {
		own = append(own, "User="+to.user)
	}
	for _, setting := range slices.Concat(o.Settings, own) {
		words = append(words, "-o", setting)
	}
	return append(words, "--", to.address.String())
}

var bareSetting = regexp.MustCompile(`^\w+=[\w./:@-]+$`)

// ShellLine quotes a command line for a shell.
func ShellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !bareSetting.MatchString(word) {
			quoted[i] = report.ShellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}
