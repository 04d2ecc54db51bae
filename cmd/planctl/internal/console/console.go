// Package console shows a VM's console log. A site gives only the log's end, with no position in
// it, so what is new is found by comparing lines. The text is the guest's, and is cleaned on its way out.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
)

const (
	// wholeLog is more than any site keeps, and recentLog what a poll asks for first, in bytes.
	wholeLog  = 8 << 20
	recentLog = 64 << 10
	// telling is how many known lines a part of the log must begin with, as a few can recur by chance.
	telling = 8
	// mostKept bounds the lines that are remembered beyond those of the last whole read.
	mostKept = 100_000
)

// AllLines is the Tail that leaves nothing out.
const AllLines = -1

// A Log is that of one VM.
type Log struct {
	// Read is the ReadConsole of providers.Console.
	Read func(ctx context.Context, atLeast int) (string, error)
	// Tail is how many of the lines that are there at first are shown.
	Tail int
	// Secrets are the contents of files that must not show.
	Secrets [][]byte
	Out     io.Writer
	// Note tells the user something that is not the guest's text.
	Note func(text string)
}

// Print shows the log as it is now.
func (l Log) Print(ctx context.Context) error {
	f := newFollower(l)
	if err := f.poll(ctx); err != nil {
		return err
	}
	if len(f.seen) == 0 && f.unfinished == "" {
		l.Note("the log is empty: the VM has yet to boot, or its image writes nothing to the serial console")
	}
	return f.finish()
}

// Follow shows the log and what is added to it, until ctx ends or the VM is gone. Once the
// log has been read, it outlasts any failure to read it again.
func (l Log) Follow(ctx context.Context, every time.Duration) error {
	f := newFollower(l)
	for failing := false; ; {
		err := f.poll(ctx)
		switch {
		case ctx.Err() != nil:
			return f.finish()
		case f.out.err != nil:
			return f.out.err
		case errors.Is(err, providers.ErrGone), err != nil && !f.begun && !errors.Is(err, providers.ErrNoLogNow):
			return errors.Join(err, f.finish())
		case err != nil && !failing:
			l.Note(fmt.Sprintf("%v; trying again", err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return f.finish()
		case <-time.After(every):
		}
	}
}

// A follower knows how far a log has been shown.
type follower struct {
	Log
	out   *printer
	begun bool
	// seen has the whole lines so far, of which added have come since the last whole read.
	seen  []string
	added int
	// unfinished is what follows the last newline.
	unfinished string
}

func newFollower(l Log) *follower {
	return &follower{Log: l, out: &printer{to: l.Out, mask: newMask(l.Secrets)}}
}

// poll shows what is new. It reads the whole log only where its end does not tell.
func (f *follower) poll(ctx context.Context) error {
	if f.begun && f.added < mostKept {
		text, err := f.Read(ctx, recentLog)
		if err != nil {
			return err
		}
		if len(text) < recentLog {
			f.takeWhole(text)
			return nil
		}
		lines, unfinished := split(text)
		if known := knownLines(f.seen, lines); known >= telling && !periodic(lines[1:known]) {
			for _, line := range lines[known:] {
				f.seen, f.added = append(f.seen, strings.Clone(line)), f.added+1
			}
			f.show(lines[known:], unfinished)
			return nil
		}
	}
	text, err := f.Read(ctx, wholeLog)
	if err == nil {
		f.takeWhole(text)
	}
	return err
}

func (f *follower) takeWhole(text string) {
	if text == "" && f.begun {
		return // What comes next shows whether the log has begun anew.
	}
	lines, unfinished := split(text)
	known := knownLines(f.seen, lines)
	if known == 0 && len(f.seen) > 0 {
		f.out.end(f.unfinished)
		f.unfinished = ""
		f.Note("the log has begun anew, or has grown by more than the site keeps; lines may be missing here")
	}
	if !f.begun && f.Tail != AllLines {
		f.out.skip = len(lines) - f.Tail
		if unfinished != "" {
			f.out.skip++
		}
		f.out.skip = min(f.out.skip, len(lines))
		if f.Tail == 0 {
			f.out.passOver(unfinished)
		}
	}
	f.seen, f.added, f.begun = lines, 0, true
	f.show(lines[known:], unfinished)
}

// show holds back an unfinished line until it rests, as a prompt does: half a secret cannot be told.
func (f *follower) show(lines []string, unfinished string) {
	for _, line := range lines {
		f.out.line(line)
	}
	if len(lines) == 0 && unfinished == f.unfinished {
		f.out.part(unfinished)
	}
	f.unfinished = unfinished
}

func (f *follower) finish() error {
	f.out.end(f.unfinished)
	return f.out.err
}

func split(text string) (lines []string, unfinished string) {
	lines = strings.Split(text, "\n")
	return slices.Clip(lines[:len(lines)-1]), lines[len(lines)-1]
}
