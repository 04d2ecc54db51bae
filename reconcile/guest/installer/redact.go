package installer

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxMessage = 1000
	// maxRedacted bounds the work. Far less than that is shown.
	maxRedacted = 64 << 10
	placeholder = "[secret]"
	// telling is how many bytes in a row give a longer secret away, as when a message cuts it short.
	telling = 12
	// A secret shorter than inWords counts only as a word of its own.
	inWords = 4
)

var (
	logLine = regexp.MustCompile(`^(?:time="[^"]*" )?level=(\w+)(?: msg=(.*))?$`)
	// unknownSecrets match what the installer makes itself: keys, kubeadmin's password, and any long
	// run of base64. The first is a URL's password.
	unknownSecrets = []*regexp.Regexp{
		regexp.MustCompile(`://([^/@ ]+)@`),
		regexp.MustCompile(`(-----BEGIN .*?(?:-----END [A-Z ]*-----|$))`),
		regexp.MustCompile(`\b([A-Za-z0-9]{5}(?:-[A-Za-z0-9]{5}){3})\b`),
		regexp.MustCompile(`([A-Za-z0-9+/]{60,}=*)`),
	}
)

// complaint returns an installer's error lines, secrets and all. logrus writes one for each line of a
// message, as level=error msg=TEXT, and only old releases quote the text. A crash has no such lines.
func complaint(exit *ExitError) string {
	var logged, other []string
	for line := range strings.Lines(exit.Stderr) {
		switch match := logLine.FindStringSubmatch(strings.TrimRight(line, "\r\n")); {
		case match == nil:
			other = append(other, line)
		case slices.Contains([]string{"error", "fatal", "panic"}, match[1]):
			text, err := strconv.Unquote(match[2])
			if err != nil {
				text = match[2]
			}
			logged = append(logged, text)
		}
	}
	return cmp.Or(oneLine(strings.Join(logged, " ")), oneLine(strings.Join(other, " ")), exit.Error())
}

// oneLine returns printable text with single spaces.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// spellings returns the ways in which a message may hold a secret.
func spellings(secret string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(secret) // A string always can be.
	all := []string{secret, unquote(strconv.Quote(secret)), unquote(strconv.QuoteToASCII(secret)), unquote(string(asJSON))}
	for _, once := range all[1:4] {
		all = append(all, unquote(strconv.Quote(once)))
	}
	all = append(all, strings.ReplaceAll(secret, "'", "''"), url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)))
	if len(secret) > 10 {
		all = append(all, secret[:7]+"...") // as YAML's parser cuts a value
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(secret)))
		// Within a longer text it begins at one of three offsets, and shares its first and last letters.
		for offset := range 3 {
			shifted := encoding.EncodeToString(append(make([]byte, offset), secret...))
			all = append(all, shifted[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	for i := range all {
		all[i] = oneLine(all[i])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// redact returns a text as one line of at most maxMessage bytes, without secrets.
func (s *secretSet) redact(text string) string {
	text = oneLine(text)
	m := newMask(text[:min(len(text), maxRedacted)])
	if len(text) > maxRedacted {
		m.hide(maxRedacted-telling, maxRedacted) // The cut may have left the start of one.
	}
	for secret, inPieces := range s.known {
		for _, spelling := range spellings(secret) {
			if inPieces && len(spelling) >= telling {
				m.hidePieces(spelling)
			} else {
				m.hideWhole(spelling)
			}
		}
	}
	for _, pattern := range unknownSecrets {
		for _, match := range pattern.FindAllStringSubmatchIndex(m.text, -1) {
			m.hide(match[2], match[3])
		}
	}
	if text = m.String(); len(text) > maxMessage {
		text = text[:maxMessage-len("...")] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// A mask marks the bytes of a text that are not to be shown.
type mask struct {
	text   string
	hidden []bool
	// pieces has the places of each run of telling bytes that is not yet known to be secret.
	pieces map[string][]int
}

func newMask(text string) *mask {
	m := &mask{text: text, hidden: make([]bool, len(text)), pieces: map[string][]int{}}
	for i := 0; i+telling <= len(text); i++ {
		m.pieces[text[i:i+telling]] = append(m.pieces[text[i:i+telling]], i)
	}
	return m
}

func (m *mask) hide(from, to int) {
	for i := from; i < to; i++ {
		m.hidden[i] = true
	}
}

func (m *mask) hidePieces(secret string) {
	for i := 0; i+telling <= len(secret); i++ {
		for _, at := range m.pieces[secret[i:i+telling]] {
			m.hide(at, at+telling)
		}
		delete(m.pieces, secret[i:i+telling])
	}
}

func (m *mask) hideWhole(secret string) {
	for from := 0; secret != ""; from++ {
		at := strings.Index(m.text[from:], secret)
		if at < 0 {
			return
		}
		from += at
		if to := from + len(secret); len(secret) >= inWords || !m.joined(from) && !m.joined(to) {
			m.hide(from, to)
		}
	}
}

// joined reports whether a byte is in one word with that before it.
func (m *mask) joined(i int) bool {
	inWord := func(b byte) bool {
		return b >= utf8.RuneSelf || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
	}
	return i > 0 && i < len(m.text) && inWord(m.text[i-1]) && inWord(m.text[i])
}

// String hides whole words, as the rest of a word lets its hidden part be guessed.
func (m *mask) String() string {
	for i := range m.hidden {
		m.hidden[i] = m.hidden[i] || m.joined(i) && m.hidden[i-1]
	}
	for i := len(m.hidden) - 1; i > 0; i-- {
		m.hidden[i-1] = m.hidden[i-1] || m.joined(i) && m.hidden[i]
	}
	var out strings.Builder
	for i, hidden := range m.hidden {
		if !hidden {
			out.WriteByte(m.text[i])
		} else if i == 0 || !m.hidden[i-1] {
			out.WriteString(placeholder)
		}
	}
	return out.String()
}
