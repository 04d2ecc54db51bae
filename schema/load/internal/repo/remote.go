package repo

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"
)

// A Reply is a snapshot's answer as plain data, for another process.
type Reply struct {
	Data    []byte   `cbor:",omitempty"`
	Info    *entry   `cbor:",omitempty"`
	Entries []entry  `cbor:",omitempty"`
	Failure *failure `cbor:",omitempty"`
}

// Reply answers for the snapshot of another process, and notes the read.
func (v *View) Reply(read Read) Reply {
	a := v.note(read)
	reply := Reply{Data: a.data, Failure: failureOf(a.err)}
	if a.info != nil {
		reply.Info = &entry{a.info.Name(), a.info.Mode(), a.info.Size()}
	}
	for _, e := range a.entries {
		reply.Entries = append(reply.Entries, entry{Base: e.Name(), Bits: e.Type()})
	}
	return reply
}

// Remote returns a snapshot that gets its answers from another process, which also knows their fingerprints.
func Remote(known []Exchange, ask func(Read) Reply) *Snapshot {
	s := &Snapshot{answers: make(map[Read]*answer, len(known)), remote: ask}
	for _, exchange := range known {
		s.answers[exchange.Read] = exchange.Reply.answer()
	}
	return s
}

// An Exchange is a read with its reply.
type Exchange struct {
	Read  Read
	Reply Reply
}

// Prefetch answers ahead what a directory is likely to ask: what another did, with this one
// in its place. Each question that a child need not ask saves two switches between processes.
func (v *View) Prefetch(dir, other string, reads []Dependency) (known []Exchange) {
	for _, d := range reads {
		// The files that a plan names may be large, and be named by it alone.
		if d.Op == opList || d.Op == opRead && path.Ext(d.Path) != ".cue" {
			continue
		}
		if rest, inside := strings.CutPrefix(d.Path+"/", other+"/"); inside {
			d.Path = path.Join(dir, rest)
		} else if top, copied := strings.CutSuffix(d.Path, "/"+other); copied {
			d.Path = path.Join(top, dir) // CUE also looks for a package below cue.mod.
		}
		known = append(known, Exchange{d.Read, v.Reply(d.Read)})
	}
	return known
}

// Repeat notes the reads that a view of another process has made.
func (v *View) Repeat(reads []Dependency) *View {
	for _, d := range reads {
		v.note(d.Read)
	}
	return v
}

func (r Reply) answer() *answer {
	a := &answer{data: r.Data, err: r.Failure.err()}
	if r.Info != nil {
		a.info = *r.Info
	}
	for _, e := range r.Entries {
		a.entries = append(a.entries, fs.FileInfoToDirEntry(e))
	}
	return a
}

// An entry is an fs.FileInfo.
type entry struct {
	Base  string
	Bits  fs.FileMode
	Bytes int64
}

func (e entry) Name() string       { return e.Base }
func (e entry) Size() int64        { return e.Bytes }
func (e entry) Mode() fs.FileMode  { return e.Bits }
func (e entry) IsDir() bool        { return e.Bits.IsDir() }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) Sys() any           { return nil }

// A failure keeps the text of an error, and all that errors.Is and Reason are asked about it.
type failure struct {
	Op, Path, Text string
	Errno          int
	Missing        bool
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: Reason(err), Missing: errors.Is(err, fs.ErrNotExist)}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		f.Errno = int(errno)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		f.Op, f.Path = pathErr.Op, pathErr.Path
	}
	return f
}

func (f *failure) err() (err error) {
	switch {
	case f == nil:
		return nil
	case f.Errno != 0:
		err = syscall.Errno(f.Errno)
	case f.Missing:
		err = fs.ErrNotExist
	default:
		err = errors.New(f.Text)
	}
	if f.Op == "" {
		return err
	}
	return &fs.PathError{Op: f.Op, Path: f.Path, Err: err}
}
