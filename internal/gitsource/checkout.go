package gitsource

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const remotePrefix = "refs/remotes/"

// RemoteBranches maps those that the checkout around dir knows, as "origin/main", to whether each has a commit.
func RemoteBranches(dir, commit string) (map[string]bool, error) {
	checkout, ok := enclosingCheckout(dir)
	if !ok {
		return nil, errNoRepository
	}
	s, err := checkout.open()
	if err != nil {
		return nil, err
	}
	defer s.close()
	names, err := s.refNames()
	if err != nil {
		return nil, err
	}
	branches, graph := map[string]bool{}, newGraph(checkout)
	for name := range names {
		branch, remote := strings.CutPrefix(name, remotePrefix)
		if !remote || path.Base(name) == plumbing.HEAD.String() {
			continue
		}
		tip, err := s.ref(name)
		if err == nil {
			branches[branch], err = (&history{graph: graph, commit: tip}).Contains(commit)
		}
		if err != nil {
			return nil, err
		}
	}
	return branches, nil
}

// Uncommitted lists the files in dir that differ from the checkout's commit in more than their line ends, and
// those with an extension that only one of the two has. It leaves out hidden folders and links.
func Uncommitted(ctx context.Context, dir, extension string) ([]string, error) {
	commit, inside, err := ReadRevision(ctx, dir, "HEAD")
	if err != nil {
		return nil, err
	}
	committed, err := fs.Sub(commit.FS, inside)
	if err != nil {
		return nil, err
	}
	disk := os.DirFS(dir)
	was, is := regularFiles(committed), regularFiles(disk)
	var differing []string
	for name := range is {
		if was[name] && !sameText(committed, disk, name) || !was[name] && path.Ext(name) == extension {
			differing = append(differing, name)
		}
	}
	sparse := SparseOmits(dir, extension)
	for name := range was {
		if !is[name] && !sparse && path.Ext(name) == extension {
			differing = append(differing, name)
		}
	}
	slices.Sort(differing)
	return differing, nil
}

func regularFiles(files fs.FS) map[string]bool {
	names := map[string]bool{}
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, _ error) error { // What cannot be read is left out.
		switch {
		case entry == nil || name == ".":
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type().IsRegular():
			names[name] = true
		}
		return nil
	})
	return names
}

// sameText is true too for a file that cannot be read.
func sameText(a, b fs.FS, name string) bool {
	one, errA := fs.ReadFile(a, name)
	other, errB := fs.ReadFile(b, name)
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return errA != nil || errB != nil || bytes.Equal(unix(one), unix(other))
}
