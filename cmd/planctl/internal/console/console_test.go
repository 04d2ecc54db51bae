package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
)

// follow gives each reply to one poll, and then says that the VM is gone. Notes show in brackets.
func follow(tail int, replies ...any) (string, error) {
	var out strings.Builder
	var now string
	log := Log{Tail: tail, Out: &out, Note: func(text string) { fmt.Fprintf(&out, "<%.12s>\n", text) }}
	log.Read = func(_ context.Context, atLeast int) (string, error) {
		if atLeast == wholeLog && len(now) >= recentLog { // the same poll asks for more
			return now, nil
		}
		if len(replies) == 0 {
			return "", providers.ErrGone
		}
		reply := replies[0]
		replies = replies[1:]
		if err, failed := reply.(error); failed {
			return "", err
		}
		now = reply.(string)
		return now[max(0, len(now)-atLeast):], nil
	}
	err := log.Follow(context.Background(), 0)
	return out.String(), err
}

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintln(&text, "line", i)
	}
	return text.String()
}

func TestFollow(t *testing.T) {
	down := errors.New("no answer")
	same := func(n int) string { return strings.Repeat("the same again\n", n) }
	for name, c := range map[string]struct {
		tail    int
		replies []any
		want    string
	}{
		"it grows":                  {AllLines, []any{"", "a\n", "a\n", "a\nb\nc\n"}, "a\nb\nc\n"},
		"equal lines":               {AllLines, []any{"a\na\n", "a\na\na\n", "a\na\na\n"}, "a\na\na\n"},
		"it slides":                 {AllLines, []any{"a\nb\nc\n", "b\nc\nd\n", "d\ne\n"}, "a\nb\nc\nd\ne\n"},
		"it slides within a line":   {AllLines, []any{"one\ntwo\nsix\n", "?o\nsix\nten\n"}, "one\ntwo\nsix\nten\n"},
		"a line comes in parts":     {AllLines, []any{"a\nlog", "a\nlog", "a\nlogin: ", "a\nlogin: me\r\n"}, "a\nlogin: me\n"},
		"a prompt that rests shows": {AllLines, []any{"login: ", "login: ", down}, "login: <no answer; t>\n\n"},
		"an escape comes in parts":  {AllLines, []any{"a\x1b[3", "a\x1b[3", "a\x1b[31mb\n"}, "ab\n"},
		"a token comes in parts":    {AllLines, []any{"abcdef.01234", "abcdef.0123456789abcdef\n"}, "abcdef.[secret]\n"},
		"it begins anew":            {AllLines, []any{"a\nb\n$ ", "", "a\n", "a\nb\n"}, "a\nb\n$ \n<the log has >\na\nb\n"},
		"the site fails for a time": {AllLines, []any{"a\n", down, down, "a\nb\n"}, "a\n<no answer; t>\nb\n"},
		"the VM is being built":     {AllLines, []any{providers.ErrNoLogNow, "a\n"}, "<there is no >\na\n"},
		"a tail":                    {2, []any{"a\nb\nc\nd", "a\nb\nc\nd\ne\nf\n"}, "c\nd\ne\nf\n"},
		"a tail of nothing":         {0, []any{"a\n$ ", "a\n$ ", "a\n$ b\n"}, "b\n"},
		"a tail beyond the log":     {9, []any{"a\n"}, "a\n"},
		"a long log grows":          {AllLines, []any{"", numbered(0, 9000), numbered(0, 9005), numbered(0, 9005)}, numbered(0, 9005)},
		"a flood and a rotation":    {AllLines, []any{"", numbered(0, 9000), numbered(0, 9005), numbered(5000, 30000)}, numbered(0, 30000)},
		"a long log of equal lines": {AllLines, []any{"", same(9000), same(9003)}, same(9003)},
	} {
		if got, err := follow(c.tail, c.replies...); got != c.want || !errors.Is(err, providers.ErrGone) {
			t.Errorf("%s: got %d bytes, %.80q, want %d, %.80q: %v", name, len(got), got, len(c.want), c.want, err)
		}
	}
	if _, err := follow(AllLines, down); !errors.Is(err, down) {
		t.Errorf("a log that was never read ends with %v", err)
	}
}

func TestWhatIsPrinted(t *testing.T) {
	long := strings.Repeat("aB3/", 16)
	digest := strings.Repeat("0a", 32)
	for raw, want := range map[string]string{
		"[\x1b[0;32m OK \x1b[0m]\tgrün\r":                                              "[ OK ]\tgrün",
		"a\x1b]0;title\ab\x1b]52;c;eA==\x1b\\c\x1bcd":                                  "abcd",
		"a\x1bPq#0\x1b\\\x1b(0b\x1b":                                                   "ab",
		"a\x00\b\x7f\u009b\u202e\x9b":                                                  "a\ufffd",
		"join --token abcdef.0123456789abcdef":                                         "join --token abcdef.[secret]",
		"certificateKey: " + digest:                                                    "certificateKey: [secret]",
		"X-Auth-Token: gAAAAABlong-and_longer-than-twenty":                             "X-Auth-Token: [secret]",
		`{"source":"data:;base64,eA==","auth":"eA=="}`:                                 `{"source":"data:;base64,[secret]","auth":"[secret]"}`,
		"GET http://me:pw@proxy:3128/":                                                 "GET http://me:[secret]@proxy:3128/",
		"+ login hunter2-\x1b[1mhunter2; fi":                                           "+ login [secret]; fi",
		"encoded " + long:                                                              "encoded [secret]",
		"ssh-rsa AAAA" + long + " sha256:" + digest:                                    "ssh-rsa AAAA" + long + " sha256:" + digest,
		"-----BEGIN EC PRIVATE KEY-----\nci: eA==\n-----END EC PRIVATE KEY-----\ndone": "-----BEGIN EC PRIVATE KEY-----\nci: [secret]\n-----END EC PRIVATE KEY-----\ndone",
	} {
		var out strings.Builder
		log := Log{
			Read: func(context.Context, int) (string, error) { return raw, nil },
			Tail: AllLines, Out: &out, Secrets: [][]byte{[]byte("PASSWORD='hunter2-hunter2'\nfi\n")},
		}
		if err := log.Print(t.Context()); out.String() != want+"\n" || err != nil {
			t.Errorf("%q prints as %q, want %q: %v", raw, out.String(), want, err)
		}
	}
}

func TestAnEmptyLogIsSaidToBeSo(t *testing.T) {
	var out, notes strings.Builder
	log := Log{
		Read: func(context.Context, int) (string, error) { return "", nil },
		Tail: AllLines, Out: &out, Note: func(text string) { notes.WriteString(text) },
	}
	if err := log.Print(t.Context()); err != nil || out.Len() > 0 || !strings.Contains(notes.String(), "empty") {
		t.Errorf("it prints %q, notes %q, and ends with %v", out.String(), notes.String(), err)
	}
}
