package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watchTiming is a parameter so that tests need not wait.
type watchTiming struct {
	debounce time.Duration // the pause that ends a burst of writes
	recheck  time.Duration // between checks of which folder the path names
}

// watchFolder signals after anything under dir has changed and the writes have settled. Signals that
// are not taken merge into one. The channel is closed when ctx ends.
//
// Network file systems send no events, and a writer that never pauses holds the signal back,
// so the caller should also read the folder on a timer.
func watchFolder(ctx context.Context, dir string) (<-chan struct{}, error) {
	return startWatch(ctx, dir, watchTiming{debounce: 300 * time.Millisecond, recheck: time.Second})
}

type folderWatcher struct {
	watchTiming
	path    string
	watcher *fsnotify.Watcher
	root    fs.FileInfo // what path named at the last scan; nil while it is missing
}

func startWatch(ctx context.Context, dir string, t watchTiming) (<-chan struct{}, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &folderWatcher{watchTiming: t, path: path}
	f.watcher, err = fsnotify.NewWatcher()
	if err == nil {
		err = f.scan()
		if err != nil {
			f.watcher.Close()
		}
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		err = fmt.Errorf("%w; raise the limit on open files, or the sysctls fs.inotify.max_user_watches and max_user_instances", err)
	}
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", dir, err)
	}
	changed := make(chan struct{}, 1)
	go f.run(ctx, changed)
	return changed, nil
}

func (f *folderWatcher) run(ctx context.Context, changed chan<- struct{}) {
	defer close(changed)
	defer func() { f.watcher.Close() }()
	recheck := time.NewTicker(f.recheck)
	defer recheck.Stop()

	// A burst that may have made folders takes two pauses: writes inside
	// a new folder send no events until the scan after the first has found it.
	var quiet <-chan time.Time
	var stale bool
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-f.watcher.Events:
			if filepath.Base(event.Name) != ".git" {
				quiet, stale = time.After(f.debounce), stale || f.changesTree(event)
			}
		case <-f.watcher.Errors: // events were lost
			quiet, stale = time.After(f.debounce), true
		case <-recheck.C:
			if !stale && f.replaced() {
				quiet, stale = time.After(f.debounce), true
			}
		case <-quiet:
			if stale {
				f.rescan()
				quiet, stale = time.After(f.debounce), false
				continue
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

// changesTree reports whether an event can have changed which folders there are to watch.
func (f *folderWatcher) changesTree(event fsnotify.Event) bool {
	if event.Has(fsnotify.Remove) || event.Has(fsnotify.Rename) {
		return true
	}
	info, err := os.Stat(event.Name)
	return err != nil || info.IsDir()
}

// replaced reports whether the path names another folder now. No event reports that when
// the folder returns after an absence, or when a link further up is swapped, as git-sync does.
func (f *folderWatcher) replaced() bool {
	now, err := os.Stat(f.path)
	if err != nil || f.root == nil {
		return (err != nil) != (f.root == nil)
	}
	return !os.SameFile(f.root, now)
}

// rescan starts over, since the watches below a moved folder go with it and keep their old names.
func (f *folderWatcher) rescan() {
	if fresh, err := fsnotify.NewWatcher(); err == nil {
		f.watcher.Close()
		f.watcher = fresh
	}
	_ = f.scan() // a missing folder is seen again by replaced; the caller's timer covers the rest
}

// scan watches every folder. Links to folders are not followed: what they lead to
// is either watched under its own name, as in a ConfigMap, or outside the plans.
func (f *folderWatcher) scan() (err error) {
	f.root, err = os.Stat(f.path)
	if err != nil {
		return err
	}
	if !f.root.IsDir() {
		return syscall.ENOTDIR
	}
	root, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if entry.Name() == ".git" {
				return fs.SkipDir
			}
			err = f.watcher.Add(path)
		}
		if path != root && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
			return fs.SkipDir
		}
		return err
	})
}
