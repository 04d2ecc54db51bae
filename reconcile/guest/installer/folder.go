package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	programName = "openshift-install"
	mirror      = "https://mirror.openshift.com/pub/openshift-v4"
	// askLimit bounds a question to an installer, which an inspection waits for.
	askLimit   = 8 * time.Second
	asksAtOnce = 4
	// askAgain is when one that gave no answer is asked again, although its file is the same.
	askAgain = time.Minute
	// maxListed bounds how many files a message names.
	maxListed = 8
)

var (
	// notProgram matches what lies beside an installer, and on some file systems is executable too.
	notProgram = regexp.MustCompile(`(?i)(\.(tar|gz|tgz|xz|bz2|zst|zip|rpm|txt|md|log|json|ya?ml|sig|asc|gpg|sha\d*(sum)?|part|crdownload)|readme)$`)
	// The output of "version" begins with the program's path and its version.
	versionLine      = regexp.MustCompile(`(?m)^.*` + programName + `.* v?(\d+\.\d+\.\d+[\w.+-]{0,60})\s*$`)
	architectureLine = regexp.MustCompile(`(?m)^(release|default) architecture (\w{1,20})\s*$`)
)

// A Folder is the Program made of the installers in a folder, or one folder down.
type Folder struct {
	dir string
	// plans is a folder that others push to, or "".
	plans              string
	askLimit, runLimit time.Duration
	runs               *semaphore.Weighted

	// asking guards known, and is held while installers are asked.
	asking *semaphore.Weighted
	known  map[string]*binary
}

var _ Program = (*Folder)(nil)

// A binary is a file with an installer's name, and what it has said of itself.
type binary struct {
	// name is from the folder.
	name string
	info fs.FileInfo
	// Each time is zero until it has answered, or has had its time to.
	asked, askedStream time.Time
	// fault says why it has no version.
	fault   string
	version string
	// only is the one architecture that it installs, or "" for a release with several.
	only string
	Release
}

// Open returns the installers in dir. plans is the top of the plans' repository, if that is on
// this machine: whoever can push must not choose a program, so nothing in it is run.
func Open(dir, plans string) (*Folder, error) {
	f := &Folder{askLimit: askLimit, runLimit: runLimit, runs: semaphore.NewWeighted(runsAtOnce), asking: semaphore.NewWeighted(1), plans: plans}
	var err error
	if f.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if info, err := os.Stat(f.dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the one that holds %s", dir, programName)
	}
	if f.amongPlans(f.dir) {
		return nil, fmt.Errorf("%s is within the plans' repository, where a push could put a program; move it out of %s", dir, plans)
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return nil, err
	}
	// So looks a volume that is not mounted.
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s is empty; unpack %s into it, from %s/x86_64/clients/ocp/", dir, programName, mirror)
	}
	return f, nil
}

// amongPlans reports whether a file is in the plans' repository, by its path or by where its links lead.
func (f *Folder) amongPlans(name string) bool {
	top, err := os.Stat(f.plans)
	if err != nil {
		return false
	}
	target, _ := filepath.EvalSymlinks(name) // A broken link leads nowhere.
	for _, at := range []string{name, target} {
		for ; at != filepath.Dir(at); at = filepath.Dir(at) {
			if info, err := os.Stat(at); err == nil && os.SameFile(info, top) {
				return true
			}
		}
	}
	return false
}

// Describe implements Program.
func (f *Folder) Describe(ctx context.Context, need Need) (Release, error) {
	found, err := f.find(ctx, need)
	return found.Release, err
}

func (f *Folder) find(ctx context.Context, need Need) (binary, error) {
	late := fmt.Errorf("the installers in %s have not answered in time", f.dir)
	if f.asking.Acquire(ctx, 1) != nil {
		return binary{}, late
	}
	defer f.asking.Release(1)
	all, err := f.list(ctx)
	if err != nil {
		return binary{}, fmt.Errorf("the installers cannot be listed: %w", err)
	}
	fit := slices.DeleteFunc(slices.Clone(all), func(b *binary) bool { return !b.meets(need) })
	if len(fit) > 0 {
		best := slices.MinFunc(fit, func(a, b *binary) int { return a.rank(need) - b.rank(need) })
		if best.Stream == nil && time.Since(best.askedStream) > askAgain {
			best.Stream, _ = f.ask(ctx, best, "coreos", "print-stream-json") // A note says that there is none.
			if ctx.Err() == nil {
				best.askedStream = time.Now()
			}
		}
		if ctx.Err() == nil {
			return *best, nil
		}
	}
	if ctx.Err() != nil {
		return binary{}, late
	}
	return binary{}, fmt.Errorf("no installer has the plan's version: %s, which has %s", need.advice(f.dir), summary(all))
}

func (b *binary) meets(need Need) bool {
	return b.version == need.Version && (need.Architecture == "" || b.only == "" || machineName(b.only) == machineName(need.Architecture))
}

// rank is lowest for the best of one version. Only its name tells the build for FIPS.
func (b *binary) rank(need Need) (rank int) {
	if strings.Contains(strings.ToLower(b.name), "fips") != need.FIPS {
		rank += 4
	}
	if need.Architecture == "" && machineName(b.Architecture) != machineName("") {
		rank += 2
	}
	if b.only == "" {
		rank++
	}
	return rank
}

// summary lists the files, and first those that have a version.
func summary(all []*binary) string {
	var parts []string
	slices.SortStableFunc(all, func(a, b *binary) int { return min(len(a.fault), 1) - min(len(b.fault), 1) })
	for _, b := range all[:min(len(all), maxListed)] {
		about := b.version
		if b.only != "" && machineName(b.only) != machineName("") {
			about += " for " + b.only
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", oneLine(b.name), cmp.Or(b.fault, about)))
	}
	if len(all) > maxListed {
		parts = append(parts, fmt.Sprintf("%d more", len(all)-maxListed))
	}
	return cmp.Or(strings.Join(parts, ", "), "no file named "+programName+"*")
}

// list returns the files with an installer's name, sorted. It asks those that are new or have changed.
func (f *Folder) list(ctx context.Context) (all []*binary, err error) {
	names, err := f.names()
	if err != nil {
		return nil, err
	}
	var asks errgroup.Group
	asks.SetLimit(asksAtOnce)
	known := map[string]*binary{}
	for _, name := range names {
		path := filepath.Join(f.dir, name)
		info, err := os.Stat(path)
		b := &binary{name: name, info: info}
		switch last := f.known[name]; {
		case err != nil:
			b.fault = "a broken link, or unreadable"
		case !info.Mode().IsRegular():
			continue
		case notProgram.MatchString(name):
			b.fault = "an archive or a text, which is not run"
		case info.Mode()&0o111 == 0:
			b.fault = "not executable"
		case f.amongPlans(path):
			b.fault = "within the plans' repository, so it is not run"
		case last != nil && last.holds(info):
			b = last
		default:
			asks.Go(func() error {
				f.identify(ctx, b)
				return nil
			})
		}
		all, known[name] = append(all, b), b
	}
	_ = asks.Wait() // Each has noted its own fault.
	f.known = known
	return all, nil
}

// holds reports whether an answer still counts for a file.
func (b *binary) holds(now fs.FileInfo) bool {
	return !b.asked.IsZero() && (b.fault == "" || time.Since(b.asked) < askAgain) &&
		os.SameFile(b.info, now) && b.info.Size() == now.Size() && b.info.ModTime().Equal(now.ModTime())
}

func (f *Folder) names() (names []string, err error) {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), programName) {
			names = append(names, entry.Name())
		}
		// A hidden folder is no unpacked archive, but may be a mounted volume's second view of its files.
		if !strings.HasPrefix(entry.Name(), ".") && (entry.IsDir() || entry.Type() == fs.ModeSymlink) {
			inner, _ := fs.Glob(os.DirFS(filepath.Join(f.dir, entry.Name())), programName+"*") // The pattern is sound.
			for _, name := range inner {
				names = append(names, filepath.Join(entry.Name(), name))
			}
		}
	}
	return names, err
}

// identify asks a binary for its version.
func (f *Folder) identify(ctx context.Context, b *binary) {
	out, err := f.ask(ctx, b, "version")
	if ctx.Err() == nil {
		b.asked = time.Now()
	}
	version := versionLine.FindSubmatch(out)
	switch exit, failed := errors.AsType[*ExitError](err); {
	case failed:
		b.fault = fmt.Sprintf("%.200s", complaint(exit))
	case errors.Is(err, errCannotStart) && errors.Is(err, fs.ErrNotExist):
		b.fault = "it cannot start, as this system lacks its dynamic loader or interpreter"
	case err != nil:
		b.fault = err.Error()
	case version == nil:
		b.fault = "it reports no version"
	default:
		b.version = string(version[1])
	}
	for _, match := range architectureLine.FindAllSubmatch(out, -1) {
		if name := string(match[2]); name != "multi" && name != "unknown" {
			b.Architecture = name
			if string(match[1]) == "release" {
				b.only = name
			}
		}
	}
}

// ask runs a command that is given no secret, and returns its output.
func (f *Folder) ask(ctx context.Context, b *binary, args ...string) ([]byte, error) {
	ctx, cancel := withLimit(ctx, f.askLimit)
	defer cancel()
	w, err := newWorkspace()
	if err != nil {
		return nil, err
	}
	defer w.remove()
	return w.run(ctx, filepath.Join(f.dir, b.name), args...)
}
