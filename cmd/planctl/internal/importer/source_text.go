package importer

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These are the shapes in which a part of the source may be printed. Every process compiles
// them as it starts, and a counted repeat of a Unicode class would double that time.
var (
	keyShape = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,63}$`)
	// nameShape is one line without the signs of a URL, a login or an assignment.
	nameShape    = regexp.MustCompile(`^[^\pC=?]*$`)
	loginShape   = regexp.MustCompile(`://|:.*@`)
	wordShape    = regexp.MustCompile(`^[\w./:*+-]{0,255}(=true|=false)?$`)
	sshKeyShape  = regexp.MustCompile(`^((?:ssh|ecdsa|sk)-[\w.@-]+)[ \t]+([\w+/.-]+=*)(?:[ \t]+(.*))?$`)
	sshUserShape = regexp.MustCompile(`^[\w.-]+@[\w.-]+$`)
)

func isName(text string) bool {
	return utf8.RuneCountInString(text) <= 255 && nameShape.MatchString(text) && !loginShape.MatchString(text)
}

func isWord(text string) bool { return wordShape.MatchString(text) && !loginShape.MatchString(text) }

// text returns a name, a number or an address, for the plan. Anything else is an error.
func (v value) text() string {
	if !isName(v.raw()) {
		v.failf("must be a name, a number or an address: one line, with no URL, login, = or ?")
		return ""
	}
	return v.raw()
}

func (v value) texts() (texts []string) {
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// plainURL parses a URL that has no login, query or fragment. It returns nil for any other.
func plainURL(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "@?#; \t") {
		return nil
	}
	return address
}

// plain reports whether a value is all single words, under none but some keys.
func (v value) plain(keys []string) bool {
	return isWord(v.scalar) && !slices.ContainsFunc(v.children, func(child value) bool {
		known := slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, child.key) })
		return v.kind == yaml.MappingNode && !known || !child.plain(keys)
	})
}

// publicKeys returns the keys in the text of an authorized_keys file, with no comment but user@host.
func (v value) publicKeys() (keys []textSpec) {
	refused := false
	for line := range strings.Lines(v.raw()) {
		line = strings.TrimSpace(line)
		parts := sshKeyShape.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#':
		case parts == nil: // Without its options, a key would allow more.
			refused = true
		case sshUserShape.MatchString(parts[3]):
			keys = append(keys, textSpec{Literal: strings.Join(parts[1:], " ")})
		default:
			keys = append(keys, textSpec{Literal: strings.Join(parts[1:3], " ")})
		}
	}
	if refused {
		v.drop("a file's name, a key with options, or other text; put the public key itself in sshKeys")
	}
	return keys
}
