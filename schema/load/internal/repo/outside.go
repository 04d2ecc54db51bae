package repo

import (
	"io/fs"
	"path"
	"strings"
)

// plansOutside reports whether a part of the fleet may lie below top and outside folder.
// What cannot be read, or lies past the limits of a scan, may be such a part.
func (s *Snapshot) plansOutside(top, folder string) bool {
	search := scanner{snapshot: s}
	return search.findsPlans(top, folder)
}

// findsPlans follows no link to a folder: one that stays in the repository leads where it looks anyway.
func (s *scanner) findsPlans(dir, except string) bool {
	if dir == except {
		return false
	}
	listing := s.snapshot.ask(opList, dir)
	s.entries += len(listing.entries)
	if listing.err != nil || s.full() {
		return true
	}
	for _, entry := range listing.entries {
		name := path.Join(dir, entry.Name())
		switch {
		case isCUE(entry):
			s.bytes += len(s.snapshot.ask(opRead, name).data)
			if s.full() || s.snapshot.readHeader(name).Declares {
				return true
			}
		case !entry.IsDir() || entry.Name() == "cue.mod":
		case hidden(entry.Name()) && !strings.HasPrefix(except, name+"/"):
		case s.findsPlans(name, except):
			return true
		}
	}
	return false
}

func isCUE(entry fs.DirEntry) bool {
	return !entry.IsDir() && !hidden(entry.Name()) && strings.EqualFold(path.Ext(entry.Name()), ".cue")
}
