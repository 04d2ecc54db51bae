package report

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"
)

// A style is the parameter of a terminal's colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// A printer collects text for a terminal. All that is added passes through Printable.
type printer struct {
	strings.Builder
	colour bool
}

func (p *printer) line(t style, format string, args ...any) {
	text := strings.TrimRight(Printable(fmt.Sprintf(format, args...)), " ")
	if p.colour && t != plain {
		text = "\x1b[" + string(t) + "m" + text + "\x1b[0m"
	}
	p.WriteString(text + "\n")
}

func (p *printer) blank() { p.WriteByte('\n') }

// table adds indented rows in columns. The first row is the heading.
func (p *printer) table(rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Printable(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // A strings.Builder cannot fail.
	t := faint
	for row := range strings.Lines(aligned.String()) {
		p.line(t, "  %s", row)
		t = plain
	}
}

// Printable makes text from a plan or a cloud one line that cannot steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsGraphic(r):
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

var bareWord = regexp.MustCompile(`^[\w./:@-]+$`)

// ShellWord quotes a word, where it needs that, for a command that the user will paste.
func ShellWord(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
