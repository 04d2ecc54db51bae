package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/planctl/planctl/schema/load/internal/fields"
)

// A Dir is a directory with plan files of its own.
type Dir struct {
	Path string
	// Module is the root of its CUE module.
	Module string
	// Parent is the nearest Dir above it in the module, whose files it shares, or nil.
	Parent *Dir
	// Above is true for a parent of the folder that was asked for.
	Above bool
}

// A Layout is what a scan found.
type Layout struct {
	// Dirs has each parent before its children.
	Dirs  []*Dir
	Files []File
	// Problems are about what could not be read.
	Problems []fields.Problem
	// Partial is true when there may be plans that the scan did not reach.
	Partial bool
}

// Scan finds the plans in and below a folder, and those above it that they share.
func (s *Snapshot) Scan(folder string) *Layout {
	scan := &scanner{snapshot: s, layout: &Layout{}}
	chain := []string{folder}
	for top := folder; top != "." && !s.isModule(top); {
		top = path.Dir(top)
		chain = append([]string{top}, chain...)
	}
	scan.layout.Partial = s.plansOutside(chain[0], folder)
	var parent *Dir
	for _, above := range chain[:len(chain)-1] {
		parent = scan.visit(Dir{Path: above, Module: chain[0], Parent: parent, Above: true})
	}
	scan.walk(Dir{Path: folder, Module: chain[0], Parent: parent})
	return scan.layout
}

func (s *Snapshot) isModule(folder string) bool {
	return s.ask(opStat, path.Join(folder, "cue.mod")).err == nil
}

type scanner struct {
	snapshot *Snapshot
	layout   *Layout
	// entries and bytes count what has been met.
	entries, bytes int
}

// visit notes a folder's files, and returns the Dir that is the parent of its subfolders.
func (s *scanner) visit(dir Dir) *Dir {
	listing := s.snapshot.ask(opList, dir.Path)
	if listing.err != nil {
		s.skip(dir.Path, false, "cannot read the folder: "+Reason(listing.err))
	}
	hasPlans := false
	s.entries += len(listing.entries)
	for _, entry := range listing.entries {
		if !s.full() && isCUE(entry) {
			file := s.snapshot.readHeader(path.Join(dir.Path, entry.Name()))
			s.bytes += len(s.snapshot.ask(opRead, file.Path).data)
			s.layout.Files = append(s.layout.Files, file)
			hasPlans = hasPlans || file.Plan
		}
	}
	if s.full() {
		s.skip(dir.Path, false, fmt.Sprintf("is not read, nor is any folder after it: the limit is %d files and folders, with %d MiB of .cue files; keep the plans in a folder or a repository of their own", maxEntries, maxScanMiB))
		return dir.Parent
	}
	if !hasPlans {
		return dir.Parent
	}
	s.layout.Dirs = append(s.layout.Dirs, &dir)
	return &dir
}

func (s *scanner) full() bool { return s.entries > maxEntries || s.bytes > maxScanMiB<<20 }

func (s *scanner) walk(dir Dir) {
	if s.full() {
		return
	}
	entries := s.snapshot.ask(opList, dir.Path).entries
	for _, entry := range entries {
		if entry.Name() == "cue.mod" {
			dir.Module, dir.Parent = dir.Path, nil
		}
	}
	parent := s.visit(dir)
	for _, entry := range entries {
		name := path.Join(dir.Path, entry.Name())
		if hidden(entry.Name()) || entry.Name() == "cue.mod" {
			continue
		}
		if entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && s.follows(name) {
			s.walk(Dir{Path: name, Module: dir.Module, Parent: parent})
		}
	}
}

// follows reports whether a link is a folder of a mounted ConfigMap. Other links
// to folders would give the same plans twice, or go round in a circle.
func (s *scanner) follows(link string) bool {
	stat := s.snapshot.ask(opStat, link)
	target, _ := fs.ReadLink(s.snapshot.fsys, link)
	switch {
	case path.Ext(link) == ".cue":
	case stat.err != nil:
		s.skip(link, true, "cannot follow the link ("+Reason(stat.err)+"); it may hide plans, so no cluster counts as gone")
	case !stat.info.IsDir():
	case target == "..data/"+path.Base(link):
		return true
	default:
		s.skip(link, true, "a link to a folder is not followed; it may hide plans, so no cluster counts as gone")
	}
	return false
}

func (s *scanner) skip(name string, warning bool, message string) {
	s.layout.Partial = true
	s.layout.Problems = append(s.layout.Problems, fields.Problem{Position: fields.Position{File: name}, Message: message, Warning: warning})
}

// Reason is an error without the path, which a problem has already.
func Reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}
