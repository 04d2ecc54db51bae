package repo

import (
	"errors"
	"io/fs"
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
func Remote(ask func(Read) Reply) *Snapshot {
	return &Snapshot{answers: map[Read]*answer{}, remote: ask}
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
