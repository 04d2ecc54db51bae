package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	placeholder = "[secret]"
	// A line of a secret file that is shorter than shortestSecret, such as "fi", would hide much else.
	shortestSecret = 8
	// longestKey is how many lines are hidden after the head of a private key that never ends.
	longestKey = 100
)

var (
	// secretForms match, in their group, what boot data holds and a failing Ignition, cloud-init or script may echo.
	secretForms = []*regexp.Regexp{
		regexp.MustCompile(`\b[a-z0-9]{6}\.([a-z0-9]{16})\b`), // kubeadm's token
		regexp.MustCompile(`(?i)certificate[-_]?key\W+([0-9a-f]{64})`),
		regexp.MustCompile(`\b(gAAAAA[\w=-]{20,})`),               // Keystone's token
		regexp.MustCompile(`\bdata:[\w/;=+.-]*,([^\s"]+)`),        // a file in an Ignition config
		regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@`),            // a URL's password
		regexp.MustCompile(`"(?:auth|passwordHash)": ?"([^"]+)"`), // a pull secret, a user's password
		regexp.MustCompile(`PRIVATE KEY-----(.+)`),                // a key on one line
	}
	keyHead   = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----\s*$`)
	keyLine   = regexp.MustCompile(`(?:^|\s)([A-Za-z0-9+/=]+)\s*$`)
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{60,}=*`)
	// setting matches a line such as "password: VALUE", whose value may show without its name.
	setting = regexp.MustCompile(`^(?:export )?"?[\w.-]+"?\s*[:=]\s*["']?(.*?)["']?,?$`)
)

// A mask hides the secrets that it knows, and what has the form of one.
type mask struct {
	known *strings.Replacer
	// keyLines is above zero within a private key.
	keyLines int
}

func newMask(files [][]byte) *mask {
	var secrets []string
	for _, content := range files {
		for line := range strings.Lines(string(content)) {
			line = strings.TrimSpace(plain(line))
			secrets = append(secrets, line, setting.ReplaceAllString(line, "$1"))
		}
	}
	// Of two that begin alike, a replacer takes the first.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, placeholder)
		}
	}
	return &mask{known: strings.NewReplacer(pairs...)}
}

// advance takes note of a line that is finished.
func (m *mask) advance(line string) {
	switch {
	case keyHead.MatchString(line):
		m.keyLines = longestKey
	case strings.Contains(line, "-----END "):
		m.keyLines = 0
	case m.keyLines > 0:
		m.keyLines--
	}
}

func (m *mask) hide(line string) string {
	line = m.known.Replace(line)
	if m.keyLines > 0 {
		line = hideGroups(keyLine, line)
	}
	for _, form := range secretForms {
		line = hideGroups(form, line)
	}
	return base64Run.ReplaceAllStringFunc(line, func(run string) string {
		// A digest or a path has one case. A public SSH key begins with AAAA, and is printed so that it can be checked.
		if run == strings.ToLower(run) || run == strings.ToUpper(run) || strings.HasPrefix(run, "AAAA") {
			return run
		}
		return placeholder
	})
}

func hideGroups(form *regexp.Regexp, line string) string {
	var hidden strings.Builder
	from := 0
	for _, match := range form.FindAllStringSubmatchIndex(line, -1) {
		hidden.WriteString(line[from:match[2]] + placeholder)
		from = match[3]
	}
	return hidden.String() + line[from:]
}
