package objectstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

// Within returns the first of the allowed folders that is an absolute folder, or holds it. It looks only at
// the paths: OpenFolder sees to links.
func Within(allowed []string, folder string) (root string, ok bool) {
	for _, dir := range allowed {
		root, err := filepath.Abs(dir)
		if dir == "" || err != nil {
			continue
		}
		if inside, err := filepath.Rel(root, folder); err == nil && filepath.IsLocal(inside) {
			return root, true
		}
	}
	return "", false
}

// ErrNotAllowed is the error of OpenFolder for a folder that is not Within the allowed ones.
var ErrNotAllowed = errors.New("the folder is not allowed")

// OpenFolder returns the store in a folder, which the first write makes. The allowed folder around it is
// never made, as it may be on a disk that is not mounted, and no link leads out of that.
func OpenFolder(allowed []string, path string) (Store, error) {
	root, ok := Within(allowed, path)
	if !ok {
		return nil, ErrNotAllowed
	}
	inside, err := filepath.Rel(root, path)
	return folder{root, inside}, err
}

type folder struct{ allowed, inside string }

// unfinished matches the name of a file that is being written, and has the object's name in it.
var unfinished = regexp.MustCompile(`^\.(.+)\.[A-Z2-7]{26}\.part$`)

// in calls do with the folder. Whatever does not exist there is ErrNotFound.
func (f folder) in(ctx context.Context, create bool, do func(*os.Root) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	allowed, err := os.OpenRoot(f.allowed)
	if err != nil {
		return fmt.Errorf("cannot open the folder %s: %w; make it, or mount it", f.allowed, cmp.Or(errors.Unwrap(err), err))
	}
	defer allowed.Close()
	if create {
		if err := allowed.MkdirAll(f.inside, 0o700); err != nil {
			return f.explain(err)
		}
	}
	dir, err := allowed.OpenRoot(f.inside)
	if err == nil {
		defer dir.Close()
		err = do(dir)
	}
	if !create && errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	return f.explain(err)
}

// explain gives the whole path to an error of the file system, which knows only the part below a root.
func (f folder) explain(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("in the folder %s: %w", filepath.Join(f.allowed, f.inside), failed.Err)
	}
	return err
}

func (f folder) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return f.store(ctx, name, write, (*os.Root).Rename)
}

func (f folder) Create(ctx context.Context, name string, content []byte) error {
	write := func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
	return f.store(ctx, name, write, func(dir *os.Root, temporary, name string) error {
		if dir.Link(temporary, name) == nil {
			return nil
		}
		if _, err := dir.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, ErrExists)
		}
		return dir.Rename(temporary, name) // Some shares have no hard links.
	})
}

// store writes a temporary file, to which publish gives its name once it is on the disk.
func (f folder) store(ctx context.Context, name string, write func(io.Writer) error, publish func(dir *os.Root, temporary, name string) error) error {
	return f.in(ctx, true, func(dir *os.Root) error {
		temporary := "." + name + "." + rand.Text()[:26] + ".part"
		file, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer dir.Remove(temporary) //nolint:errcheck // Sweep removes what stays.
		defer file.Close()
		if err := write(cancellable{ctx, file}); err != nil {
			return err
		}
		if err := cmp.Or(file.Sync(), file.Close(), ctx.Err()); err != nil {
			return err
		}
		if err := publish(dir, temporary, name); err != nil {
			return err
		}
		return syncNames(dir)
	})
}

func syncNames(dir *os.Root) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot.
	}
	file, err := dir.Open(".")
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

func (f folder) Get(ctx context.Context, name string) (content io.ReadCloser, err error) {
	err = f.in(ctx, false, func(dir *os.Root) error {
		if _, err := stat(dir, name); err != nil {
			return err
		}
		file, err := dir.Open(name)
		if err == nil {
			content = cancellable{ctx, file}
		}
		return err
	})
	return content, err
}

func (f folder) Stat(ctx context.Context, name string) (object Object, err error) {
	err = f.in(ctx, false, func(dir *os.Root) error {
		object, err = stat(dir, name)
		return err
	})
	return object, err
}

// stat takes only a plain file for an object. A link may lead anywhere, and a pipe would block its reader.
func stat(dir *os.Root, name string) (Object, error) {
	info, err := dir.Lstat(name)
	if err != nil {
		return Object{}, err
	}
	if !info.Mode().IsRegular() {
		return Object{}, fs.ErrNotExist
	}
	return Object{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (f folder) List(ctx context.Context) (objects []Object, err error) {
	err = f.each(ctx, func(_ *os.Root, file Object) error {
		if !unfinished.MatchString(file.Name) {
			objects = append(objects, file)
		}
		return nil
	})
	return objects, err
}

func (f folder) Sweep(ctx context.Context, abandoned func(Object) bool) error {
	return f.each(ctx, func(dir *os.Root, file Object) error {
		if match := unfinished.FindStringSubmatch(file.Name); match != nil && abandoned(Object{Name: match[1], Modified: file.Modified}) {
			return dir.Remove(file.Name)
		}
		return nil
	})
}

// each visits the plain files, but for those that vanish meanwhile.
func (f folder) each(ctx context.Context, visit func(*os.Root, Object) error) error {
	return unlessNotFound(f.in(ctx, false, func(dir *os.Root) error {
		entries, err := fs.ReadDir(dir.FS(), ".")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			file, err := stat(dir, entry.Name())
			if err == nil {
				err = visit(dir, file)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	}))
}

func (f folder) Delete(ctx context.Context, name string) error {
	return unlessNotFound(f.in(ctx, false, func(dir *os.Root) error { return dir.Remove(name) }))
}

func unlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// A cancellable file is read and written only while its context lasts.
type cancellable struct {
	ctx  context.Context
	file *os.File
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.file.Read(p)
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.file.Write(p)
}

func (c cancellable) Close() error { return c.file.Close() }
