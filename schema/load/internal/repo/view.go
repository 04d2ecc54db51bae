package repo

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync"
	"testing/fstest"
)

// suppliedModule stands in for the module file of a repository that has none.
// Its language version is pinned, so that an upgrade changes no plan's meaning.
var suppliedModule = fstest.MapFS{
	"cue.mod/module.cue": {Data: []byte("module: \"plans.local\"\nlanguage: version: \"v0.17.0\"\n")},
}

// A View is the repository as one evaluation sees it. It notes every read.
type View struct {
	// Admit, if set, is told the packages of each Build before any is evaluated, and can refuse them.
	Admit func([]Origin) bool

	snapshot *Snapshot
	list     Op

	mu     sync.Mutex
	reads  map[Read]*answer
	mounts map[string]*View
}

// View returns a view that has read nothing yet.
func (s *Snapshot) View() *View {
	return &View{snapshot: s, list: opList, reads: map[Read]*answer{}}
}

// Dependencies returns all that has been read through the view.
func (v *View) Dependencies() []Dependency {
	dependencies := make([]Dependency, 0, len(v.reads))
	for read, a := range v.reads {
		dependencies = append(dependencies, Dependency{read, a.sum})
	}
	return dependencies
}

func (v *View) ask(op Op, name string) *answer {
	if !fs.ValidPath(name) {
		return &answer{err: &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}}
	}
	if mount, inside := v.mounted(name); mount != nil {
		return mount.ask(op, inside)
	}
	a := v.note(Read{op, name})
	if errors.Is(a.err, fs.ErrNotExist) && (name == "cue.mod" || name == "cue.mod/module.cue") {
		supplied := &answer{}
		supplied.info, _ = suppliedModule.Stat(name)
		supplied.data, _ = suppliedModule.ReadFile(name)
		return supplied
	}
	return a
}

func (v *View) note(read Read) *answer {
	a := v.snapshot.ask(read.Op, read.Path)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads[read] = a
	return a
}

// Stat implements fs.StatFS.
func (v *View) Stat(name string) (fs.FileInfo, error) {
	a := v.ask(opStat, name)
	return a.info, a.err
}

// ReadFile implements fs.ReadFileFS.
func (v *View) ReadFile(name string) ([]byte, error) {
	a := v.ask(opRead, name)
	return bytes.Clone(a.data), a.err
}

// ReadDir implements fs.ReadDirFS.
func (v *View) ReadDir(name string) ([]fs.DirEntry, error) {
	a := v.ask(v.list, name)
	return slices.Clone(a.entries), a.err
}

// Open implements fs.FS. A folder can be listed only with ReadDir.
func (v *View) Open(name string) (fs.File, error) {
	info, err := v.Stat(name)
	if err != nil {
		return nil, err
	}
	var data []byte
	if !info.IsDir() {
		data, err = v.ReadFile(name)
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path.Base(name), Err: err}
		}
	}
	return openFile{bytes.NewReader(data), info}, nil
}

type openFile struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }
