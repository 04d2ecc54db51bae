// Package repo finds the plan directories of a repository and evaluates each,
// noting all that an evaluation reads so that its result can be kept.
package repo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of docs/reference/plans.md.
const (
	maxFileMiB = 16
	// maxEntries counts the files and folders that a scan comes across.
	maxEntries = 200_000
	// maxScanMiB is for all .cue files together.
	maxScanMiB = 512
	// maxParsedBytes is the largest file that a scan parses to its end, as nothing bounds what that takes.
	maxParsedBytes = 256 << 10
)

// An Op is a way to read a path.
type Op byte

// The ways to read.
const (
	opStat Op = iota
	opRead
	opList
	// opListCUE lists only .cue files, so that a new sibling does not outdate a directory.
	opListCUE
	opLink
)

// A Read is one question to the repository.
type Read struct {
	Op   Op
	Path string
}

// A Dependency is a read with the fingerprint of its answer.
type Dependency struct {
	Read
	Sum [sha256.Size]byte
}

type answer struct {
	data    []byte
	info    fs.FileInfo
	entries []fs.DirEntry
	err     error
	sum     [sha256.Size]byte
}

// A Snapshot asks a repository each question once, so all directories see the
// same shared files even while they are being edited. It is safe for concurrent
// use whether or not the file system is.
type Snapshot struct {
	fsys fs.FS
	// remote stands in for fsys in a child process.
	remote  func(Read) Reply
	mu      sync.Mutex
	answers map[Read]*answer
}

// NewSnapshot returns a snapshot that has read nothing yet.
func NewSnapshot(fsys fs.FS) *Snapshot {
	return &Snapshot{fsys: fsys, answers: map[Read]*answer{}}
}

// Unchanged reports whether each read still gets the same answer.
func (s *Snapshot) Unchanged(dependencies []Dependency) bool {
	return !slices.ContainsFunc(dependencies, func(d Dependency) bool { return s.ask(d.Op, d.Path).sum != d.Sum })
}

// Outdated reports whether a file system answers any read so far otherwise than the snapshot has.
func (s *Snapshot) Outdated(fsys fs.FS) bool {
	s.mu.Lock()
	all := View{reads: maps.Clone(s.answers)}
	s.mu.Unlock()
	return !NewSnapshot(fsys).Unchanged(all.Dependencies())
}

func (s *Snapshot) ask(op Op, name string) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.askLocked(op, name)
}

func (s *Snapshot) askLocked(op Op, name string) *answer {
	if a, ok := s.answers[Read{op, name}]; ok {
		return a
	}
	if s.remote != nil {
		a := s.remote(Read{op, name}).answer()
		s.answers[Read{op, name}] = a
		return a
	}
	a := &answer{}
	switch op {
	case opStat:
		a.info, a.err = fs.Stat(s.fsys, name)
	case opRead:
		a.data, a.err = s.readFile(name)
	case opLink:
		var target string
		target, a.err = fs.ReadLink(s.fsys, name)
		a.data = []byte(target)
	case opList:
		a.entries, a.err = fs.ReadDir(s.fsys, name)
	case opListCUE:
		all := s.askLocked(opList, name)
		a.err = all.err
		for _, entry := range all.entries {
			if !entry.IsDir() && path.Ext(entry.Name()) == ".cue" && !hidden(entry.Name()) {
				a.entries = append(a.entries, entry)
			}
		}
	}
	hash := sha256.New()
	fmt.Fprintln(hash, a.err, a.info != nil && a.info.IsDir())
	for _, entry := range a.entries {
		fmt.Fprintf(hash, "%q %s\n", entry.Name(), entry.Type())
	}
	hash.Write(a.data)
	hash.Sum(a.sum[:0])
	s.answers[Read{op, name}] = a
	return a
}

func (s *Snapshot) readFile(name string) ([]byte, error) {
	stat := s.askLocked(opStat, name)
	switch {
	case stat.err != nil:
		return nil, stat.err
	case !stat.info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case stat.info.Size() > maxFileMiB<<20:
		return nil, fmt.Errorf("larger than %d MiB, the limit for one file", maxFileMiB)
	}
	data, err := fs.ReadFile(s.fsys, name)
	if err != nil || path.Ext(name) != ".cue" {
		return data, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if loneCR.Match(data) {
		return nil, errors.New("it has lines that end in CR alone; save it with LF or CRLF line ends")
	}
	return data, err
}

// CUE ends no line at a lone CR, so a comment would silently swallow the lines after it.
var loneCR = regexp.MustCompile(`\r[^\r\n]`)

func hidden(name string) bool { return name[0] == '.' }
