package console

import (
	"io"
	"regexp"
	"strings"
	"unicode"
)

// escapes matches a terminal's sequences, also one that the line's end cuts short: those with
// parameters, those with a text such as a window's title, and the short ones.
var escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\a\x1b]*|[ -/]*[0-~]?)`)

// plain leaves nothing in a line that a terminal would obey, but for tabs.
func plain(line string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, escapes.ReplaceAllString(line, ""))
}

// A printer writes the guest's lines, plain and without secrets.
type printer struct {
	to   io.Writer
	mask *mask
	// skip is how many lines are still to be left out. The mask sees them, as they may begin a key.
	skip int
	// shown is what needs no printing of the line under way, and open is true if any of it was printed.
	shown string
	open  bool
	err   error
}

// line prints a whole line, or what part has left of it.
func (p *printer) line(raw string) {
	if p.skip > 0 {
		p.skip--
	} else {
		p.part(raw)
		p.write("\n")
		p.shown, p.open = "", false
	}
	p.mask.advance(plain(raw))
}

// part prints a line that may still grow.
func (p *printer) part(raw string) {
	text := p.mask.hide(plain(raw))
	rest, grown := strings.CutPrefix(text, p.shown)
	if !grown && p.open {
		rest = "\n" + text
	}
	p.write(rest)
	p.shown, p.open = text, p.open || rest != ""
}

// passOver takes the beginning of a line as printed.
func (p *printer) passOver(raw string) { p.shown = p.mask.hide(plain(raw)) }

// end prints a line that will not be finished.
func (p *printer) end(raw string) {
	if p.part(raw); p.open {
		p.write("\n")
	}
	p.shown, p.open = "", false
}

func (p *printer) write(text string) {
	if p.err == nil && text != "" {
		_, p.err = io.WriteString(p.to, text)
	}
}
