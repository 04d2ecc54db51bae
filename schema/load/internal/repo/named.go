package repo

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	maxLinks = 40
	// maxDepth ends the walk of a folder that holds a link to itself.
	maxDepth = 32
)

var (
	errOutside = errors.New("the path leads out of the folder that plans may read")
	errGit     = errors.New("the path leads into .git, which plans may not read")
	errLoop    = errors.New("the links go round in a circle")
)

// ReadNamed reads a file that a plan names. The caller must not change the content.
func (v *View) ReadNamed(name string) ([]byte, error) {
	name, err := v.resolve(name)
	if err != nil {
		return nil, err
	}
	a := v.ask(opRead, name)
	return a.data, a.err
}

// ListNamed returns the names in a folder that a plan names, but for the hidden ones.
// What does not exist is no folder.
func (v *View) ListNamed(name string) (names []string, isFolder bool, err error) {
	name, err = v.resolve(name)
	if err != nil {
		return nil, false, err
	}
	if stat := v.ask(opStat, name); stat.err != nil || !stat.info.IsDir() {
		return nil, false, nil //nolint:nilerr // The caller goes on to read it as a file, and meets the error there.
	}
	listing := v.ask(opList, name)
	for _, entry := range listing.entries {
		if !hidden(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, true, listing.err
}

// resolve follows links itself, so that the rules hold whatever the file system would
// allow. A checkout's .git may hold the credentials that it was cloned with.
func (v *View) resolve(name string) (string, error) {
	parts, resolved, links := strings.Split(name, "/"), ".", 0
	if len(parts) > maxDepth {
		return "", errLoop
	}
	for len(parts) > 0 {
		next := path.Join(resolved, parts[0])
		switch {
		case !fs.ValidPath(next):
			return "", errOutside
		case strings.EqualFold(parts[0], ".git"):
			return "", errGit
		}
		link := v.ask(opLink, next)
		switch target := string(link.data); {
		case link.err != nil:
			resolved, parts = next, parts[1:]
		case path.IsAbs(target):
			return "", errOutside
		case links == maxLinks:
			return "", errLoop
		default:
			links++
			parts = slices.Concat(strings.Split(target, "/"), parts[1:])
		}
	}
	return resolved, nil
}
