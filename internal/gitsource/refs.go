package gitsource

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxRefLinks is how many refs Git follows that only name another.
const maxRefLinks = 5

var (
	// refSyntax keeps the other files of a repository, such as config, from being read as refs.
	refSyntax = regexp.MustCompile(`^(?:[A-Z_]*HEAD|refs/.+)$`)
	// worktreeRef matches those that each worktree has for itself.
	worktreeRef = regexp.MustCompile(`^(?:[^/]+$|refs/(?:worktree|bisect|rewritten)/)`)
)

// ref returns what a ref holds, or zero if there is no such ref. Where a ref's own file cannot be
// read, go-git would answer from packed-refs, with a commit that may be much older.
func (s store) ref(name string) (plumbing.Hash, error) {
	for range maxRefLinks {
		if !refSyntax.MatchString(name) || !fs.ValidPath(name) {
			return plumbing.ZeroHash, nil
		}
		path := filepath.Join(s.common, name)
		if worktreeRef.MatchString(name) {
			path = filepath.Join(s.dir, name)
		}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR) {
			packed, err := s.packedRefs()
			return packed[name], err
		}
		if err != nil {
			return plumbing.ZeroHash, fileFault(path, err)
		}
		target, isLink := strings.CutPrefix(string(data), "ref:")
		words := strings.Fields(target) // FETCH_HEAD says more after its hash.
		switch {
		case len(words) == 0 && name == "FETCH_HEAD":
			return plumbing.ZeroHash, nil // A fetch has failed.
		case len(words) > 0 && isLink:
			name = words[0]
		case len(words) > 0 && !parseHash(words[0]).IsZero():
			return parseHash(words[0]), nil
		default:
			return plumbing.ZeroHash, fileFault(path, errors.New("it names no commit"))
		}
	}
	return plumbing.ZeroHash, &fault{cause: fmt.Sprintf("the ref %s leads back to itself", name), remedy: remedyClone}
}

func (s store) packedRefs() (refs, error) {
	path := filepath.Join(s.common, "packed-refs")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fileFault(path, err)
	}
	packed := refs{}
	for line := range strings.Lines(string(text)) {
		if line[0] == '#' || line[0] == '^' {
			continue
		}
		line, whole := strings.CutSuffix(line, "\n")
		digits, name, _ := strings.Cut(line, " ")
		if packed[name] = parseHash(digits); packed[name].IsZero() || name == "" || !whole {
			return nil, fileFault(path, errors.New("it has a line that is no ref"))
		}
	}
	return packed, nil
}

// resolve returns what a selector names. It lists the refs only to explain a miss.
func (s store) resolve(sel selector) (plumbing.Hash, error) {
	if sel.ref == "" {
		return sel.commit, nil
	}
	if hash, err := s.ref(sel.ref); err != nil || !hash.IsZero() {
		return hash, err
	}
	others, err := s.refNames()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	delete(others, sel.ref)
	return sel.resolve(others)
}

// refNames lists the refs. It does not read what they hold.
func (s store) refNames() (refs, error) {
	names, err := s.packedRefs()
	if err != nil {
		return nil, err
	}
	_ = fs.WalkDir(os.DirFS(s.common), "refs", func(name string, file fs.DirEntry, _ error) error { // It returns no error.
		if file != nil && !file.IsDir() {
			names[name] = plumbing.ZeroHash
		}
		return nil
	})
	return names, nil
}
