// Package cloudinit reads a user's cloud-config or script, and makes user data of it and of what planctl adds.
//
// The user's text stays a MIME part of its own, and cloud-init does the merging: a template can be
// read only on the node. No error repeats any of the text, and each ends a sentence that starts with its name.
package cloudinit

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The types of the parts.
const (
	typeConfig   = "text/cloud-config"
	typeScript   = "text/x-shellscript"
	typeTemplate = "text/jinja2"
)

// A Source is the user's own cloud-config or script.
type Source struct {
	mediaType string
	// text is empty for a cloud-config without keys, of which cloud-init would complain.
	text      string
	canonical string
	keys      []string
}

var (
	configLine   = regexp.MustCompile(`(?i)^#cloud-config(\s|$)`)
	templateLine = regexp.MustCompile(`(?i)^## template: jinja[ \t]*(\n|$)`)
)

// Parse reads a cloud-config or a script, or a Jinja template of either, however it was saved.
func Parse(data []byte) (*Source, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("is not UTF-8 text; save it as that, and do not compress it")
	}
	whole := strings.ReplaceAll(string(data), "\r\n", "\n")
	text := strings.TrimLeft(whole, " \t\n")
	switch header := templateLine.FindString(text); {
	case text == "":
		return nil, errors.New("is empty")
	case header != "":
		return parseTemplate(strings.TrimLeft(text[len(header):], " \t\n"))
	case strings.HasPrefix(text, "#!"):
		return verbatim(typeScript, text), nil
	case configLine.MatchString(text):
		return parseConfig(whole)
	case strings.HasPrefix(text, "variant:") || strings.HasPrefix(text, "{") && strings.Contains(text, `"ignition"`):
		return nil, errors.New("is an Ignition or Butane config; name it in ignition")
	}
	return nil, errors.New(`is no cloud-config and no script; make its first line "#cloud-config", or one such as "#!/bin/sh"`)
}

func parseTemplate(body string) (*Source, error) {
	// A statement of Jinja's may come before the line that tells what the result is.
	if !configLine.MatchString(body) && !strings.HasPrefix(body, "#!") && !strings.HasPrefix(body, "{") {
		return nil, errors.New(`is a template of no cloud-config and no script; make its second line "#cloud-config", or one such as "#!/bin/sh"`)
	}
	return verbatim(typeTemplate, "## template: jinja\n"+body), nil
}

// verbatim returns a source of which every line may count.
func verbatim(mediaType, text string) *Source {
	text = strings.TrimRight(text, "\n") + "\n"
	return &Source{mediaType: mediaType, text: text, canonical: text}
}

// Canonical returns a text that is the same for two sources that differ only in how they were saved, and for two
// cloud-configs that differ only in layout, comments, quotes or the order of keys. Marks hold its hash, so it must
// not change between releases.
func (s *Source) Canonical() string { return s.canonical }

// Keys returns the top-level keys of a cloud-config that is no template.
func (s *Source) Keys() []string { return s.keys }
