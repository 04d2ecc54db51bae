package gitsource

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"
)

const maxLinks = 40

var errOutside = errors.New("a symbolic link leads outside the repository")

// treeFS is a commit's tree as a file system.
type treeFS struct{ root *node }

var _ interface {
	fs.StatFS
	fs.ReadLinkFS
} = treeFS{}

func (t treeFS) Open(name string) (fs.File, error) {
	e, err := t.find("open", name, true)
	switch {
	case err != nil:
		return nil, err
	case e.IsDir():
		return &openFolder{handle: handle{e}, unread: e.node.entries}, nil
	case e.Size() > maxObjectBytes:
		return nil, &fs.PathError{Op: "open", Path: name, Err: errTooLarge}
	}
	return openFile{handle{e}, bytes.NewReader(e.node.data)}, nil
}

func (t treeFS) Stat(name string) (fs.FileInfo, error)  { return t.stat("stat", name, true) }
func (t treeFS) Lstat(name string) (fs.FileInfo, error) { return t.stat("lstat", name, false) }

func (t treeFS) stat(op, name string, followLast bool) (fs.FileInfo, error) {
	e, err := t.find(op, name, followLast)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (t treeFS) ReadLink(name string) (string, error) {
	e, err := t.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if e.Type() != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return string(e.node.data), nil
}

// find walks a path as a kernel does: ".." in a link is the parent of the folder really reached.
func (t treeFS) find(op, name string, followLast bool) (entry, error) {
	fail := func(err error) (entry, error) { return entry{}, &fs.PathError{Op: op, Path: name, Err: err} }
	if !fs.ValidPath(name) {
		return fail(fs.ErrInvalid)
	}
	trail, links := []*node{t.root}, 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		here := trail[len(trail)-1]
		switch next := here.child(part); {
		case !here.mode.IsDir():
			return fail(fs.ErrNotExist)
		case part == "" || part == ".":
		case part == ".." && len(trail) == 1:
			return fail(errOutside)
		case part == "..":
			trail = trail[:len(trail)-1]
		case next == nil:
			return fail(fs.ErrNotExist)
		case next.mode.Type() != fs.ModeSymlink || rest == "" && !followLast:
			trail = append(trail, next)
		case path.IsAbs(string(next.data)):
			return fail(errOutside)
		case links == maxLinks:
			return fail(syscall.ELOOP)
		default:
			links++
			rest = string(next.data) + "/" + rest
		}
	}
	return entry{path.Base(name), trail[len(trail)-1]}, nil
}

// entry is a node under a name. It is both an fs.DirEntry and an fs.FileInfo.
type entry struct {
	name string
	node *node
}

func (e entry) Name() string               { return e.name }
func (e entry) Size() int64                { return e.node.size }
func (e entry) Mode() fs.FileMode          { return e.node.mode }
func (e entry) Type() fs.FileMode          { return e.node.mode.Type() }
func (e entry) IsDir() bool                { return e.node.mode.IsDir() }
func (e entry) ModTime() time.Time         { return time.Time{} }
func (e entry) Sys() any                   { return nil }
func (e entry) Info() (fs.FileInfo, error) { return e, nil }

type handle struct{ entry entry }

func (h handle) Stat() (fs.FileInfo, error) { return h.entry, nil }
func (h handle) Close() error               { return nil }

type openFile struct {
	handle
	*bytes.Reader
}

type openFolder struct {
	handle
	unread []entry
}

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.entry.name, Err: syscall.EISDIR}
}

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	list := make([]fs.DirEntry, n)
	for i := range list {
		list[i] = f.unread[i]
	}
	f.unread = f.unread[n:]
	return list, nil
}
