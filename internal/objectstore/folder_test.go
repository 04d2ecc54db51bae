package objectstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestFolderContract(t *testing.T) {
	root := t.TempDir()
	testContract(t, func(folder string) Store { return must(OpenFolder([]string{root}, filepath.Join(root, folder))) }, 100_000)
}

func TestWithin(t *testing.T) {
	t.Chdir("/usr")
	allowed := []string{"", "/srv/backups/", "relative"}
	for folder, want := range map[string]string{
		"/srv/backups": "/srv/backups", "/srv/backups/a/b": "/srv/backups", "/srv/backups/..a": "/srv/backups", "/usr/relative/a": "/usr/relative",
		"/srv/backups-2": "", "/srv/backups/../other": "", "/srv": "", "/usr/lib": "", "relative": "", "": "",
	} {
		if root, ok := Within(allowed, folder); root != want || ok != (want != "") {
			t.Errorf("%q is within %q", folder, root)
		}
	}
	if _, err := OpenFolder(nil, "/srv/backups"); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("with no folder allowed, OpenFolder gives %v", err)
	}
}

func TestFolderIsPrivate(t *testing.T) {
	root := t.TempDir()
	s := must(OpenFolder([]string{root}, root+"/a/b"))
	check(t, s.Create(t.Context(), "small", nil))
	check(t, s.Put(t.Context(), "large", writing(nil)))
	for name, want := range map[string]fs.FileMode{"a": 0o700, "a/b": 0o700, "a/b/small": 0o600, "a/b/large": 0o600} {
		if mode := must(os.Stat(filepath.Join(root, name))).Mode().Perm(); mode != want {
			t.Errorf("%s has the mode %o", name, mode)
		}
	}
}

func TestNoLinkLeavesTheAllowedFolder(t *testing.T) {
	ctx, root, outside := t.Context(), t.TempDir(), t.TempDir()
	check(t, os.WriteFile(outside+"/file", []byte("foreign"), 0o600))
	check(t, os.Symlink(outside, root+"/out"))
	check(t, os.Symlink(outside+"/file", root+"/file"))
	check(t, syscall.Mkfifo(root+"/pipe", 0o600))

	out := must(OpenFolder([]string{root}, root+"/out"))
	_, listErr := out.List(ctx)
	_, getErr := out.Get(ctx, "file")
	for _, err := range []error{listErr, getErr, out.Put(ctx, "file", writing(nil)), out.Create(ctx, "new", nil), out.Delete(ctx, "file")} {
		wantError(t, err, root+"/out")
	}

	s := must(OpenFolder([]string{root}, root))
	wantObjects(t, s)
	for _, name := range []string{"file", "pipe"} {
		if _, err := s.Get(ctx, name); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	check(t, s.Put(ctx, "file", writing([]byte("ours"))))
	if len(must(os.ReadDir(outside))) != 1 || string(must(os.ReadFile(outside+"/file"))) != "foreign" {
		t.Error("something outside has changed")
	}
}

// A disk that is not mounted must neither look empty, nor be stood in for by the one below it.
func TestAllowedFolderIsNeverMade(t *testing.T) {
	root := t.TempDir() + "/disk"
	s := must(OpenFolder([]string{root}, root+"/a"))
	_, listErr := s.List(t.Context())
	_, getErr := s.Get(t.Context(), "a")
	for _, err := range []error{listErr, getErr, s.Create(t.Context(), "a", nil)} {
		wantError(t, err, root, "mount it")
	}
}
