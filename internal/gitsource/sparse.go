package gitsource

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// SparseOmits reports whether dir is in a sparse checkout that may lack a file with that extension below dir.
func SparseOmits(dir, extension string) bool {
	checkout, ok := enclosingCheckout(dir)
	if !ok || !exists(checkout.gitDir(), "info/sparse-checkout") {
		return false
	}
	s, err := checkout.open()
	if err != nil {
		return true
	}
	defer s.Close()
	files, err := s.Index()
	if err != nil { // go-git cannot read a sparse index, for one.
		return true
	}
	dir, err = realPath(dir)
	if err != nil {
		return true
	}
	return slices.ContainsFunc(files.Entries, func(file *index.Entry) bool {
		return file.SkipWorktree && strings.EqualFold(path.Ext(file.Name), extension) &&
			strings.HasPrefix(filepath.Join(string(checkout), file.Name), dir+string(filepath.Separator))
	})
}
