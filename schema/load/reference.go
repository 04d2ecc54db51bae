package load

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

const secretPrefix = "secret:"

// maxReference is the longest path that a plan may give. What is longer is likely a file's content.
const maxReference = 200

// A reference is a path in the repository or in the secrets folder.
type reference struct {
	dir    *dirPlan
	secret bool
	path   string
}

// isSecret reports whether the file is encrypted or lies in the secrets folder.
func isSecret(f *schema.File) bool {
	return strings.HasPrefix(f.Name, secretPrefix) || strings.HasSuffix(f.Name, secrets.Suffix)
}

// A missingError says that a file is not there.
type missingError struct{ name string }

func (e missingError) Error() string { return e.name + " does not exist" }

// A topic declares a field as #File and reads it with file, optionalFile or tree, which keep it
// inside the allowed folders and load the plan again when it changes.

// file reads the file that a field names. It returns nil where the field is left out or
// its fault has been reported, and a file that may be Unavailable otherwise.
func (p *clusterPlan) file(field *fields.Field) *schema.File {
	return p.readField(field, p.fileFault(field))
}

// optionalFile is file for what an install writes: that it is missing is only a warning.
func (p *clusterPlan) optionalFile(field *fields.Field) *schema.File {
	return p.readField(field, field.Warnf)
}

// fileFault lets no file stand in the way of a teardown.
func (p *clusterPlan) fileFault(field *fields.Field) func(string, ...any) {
	if p.cluster.Absent {
		return field.Warnf
	}
	return field.Errorf
}

func (p *clusterPlan) readField(field *fields.Field, reportMissing func(string, ...any)) *schema.File {
	ref, ok := p.dir.reference(field)
	if !ok {
		return nil
	}
	file, err := ref.read(field)
	if _, missing := errors.AsType[missingError](err); missing && !p.cluster.Absent {
		if ref.secret {
			reportMissing = field.Warnf // It is the operator's to supply, not the plan's.
		}
		reportMissing("%v", err)
	} else if err != nil && !missing {
		p.fileFault(field)("%v", err)
	}
	return file
}

// reference reads a field as a path from the folder of the file that states it, or as "secret:NAME".
func (dir *dirPlan) reference(field *fields.Field) (ref reference, ok bool) {
	if !field.Stated() || !field.WellFormed() {
		return reference{}, false
	}
	name, secret := strings.CutPrefix(field.Text(), secretPrefix)
	ref = reference{dir: dir, secret: secret, path: path.Clean(name)}
	if !secret {
		ref.path = path.Join(path.Dir(field.Position.File), name)
	}
	switch {
	case len(name) > maxReference || strings.ContainsAny(name, "\r\n{"):
		field.Errorf(`is not the name of a file; put the content in one, and write its path or "secret:NAME"`)
	case strings.Contains(name, "://"):
		field.Errorf(`is a URL, which planctl does not fetch; write a path or "secret:NAME"`)
	case strings.Contains(name, `\`):
		field.Errorf("has a backslash; write the path with /")
	case secret && (name == "" || !fs.ValidPath(ref.path)):
		field.Errorf(`%q is not inside --secrets-dir; write "secret:NAME" with the name of a file there`, field.Text())
	case path.IsAbs(name) || strings.HasPrefix(name, "~/") || !fs.ValidPath(ref.path):
		field.Errorf(`%q is outside the repository; write a path from this file's folder that stays inside it, or "secret:NAME" for a file in --secrets-dir`, name)
	default:
		return ref, true
	}
	return reference{}, false
}

func (r reference) String() string {
	if r.secret {
		return secretPrefix + r.path
	}
	return path.Join(r.dir.job.Prefix, r.path)
}

// join returns the reference to a path from this one.
func (r reference) join(name string) reference {
	r.path = path.Join(r.path, name)
	return r
}

// view is nil for a secret when there is no secrets folder.
func (r reference) view() *repo.View {
	if r.secret {
		return r.dir.secrets
	}
	return r.dir.repository
}

func (r reference) noSecrets() string { return fmt.Sprintf("%s needs --secrets-dir", r) }

// read returns the file, or else what NAME.age holds. With an error the file is Unavailable.
// Warnings go to the field.
func (r reference) read(field *fields.Field) (*schema.File, error) {
	if r.view() == nil {
		return r.unavailable(r.noSecrets()).AsPrivate(r.String()), nil
	}
	file, err := r.readEither(field)
	if r.secret {
		file = file.AsPrivate(r.String())
	}
	return file, err
}

func (r reference) readEither(field *fields.Field) (*schema.File, error) {
	file, err := r.readExact()
	if strings.HasSuffix(r.path, secrets.Suffix) {
		return file, err
	}
	sealedRef := r
	sealedRef.path += secrets.Suffix
	sealed, sealedErr := sealedRef.readExact()
	_, missing := errors.AsType[missingError](err)
	if _, noTwin := errors.AsType[missingError](sealedErr); missing && !noTwin {
		return sealed, sealedErr
	}
	plain, _ := file.Bytes()
	unsealed, _ := sealed.Bytes()
	if file.Available() && sealed.Available() && !bytes.Equal(plain, unsealed) {
		field.Warnf("%s is used, and %s holds something else; seal it again with --force, or remove one of the two", r, sealedRef)
	}
	if sealed.IsPrivate() {
		file = file.AsPrivate(sealed.PublicHash())
	}
	return file, err
}

func (r reference) readExact() (*schema.File, error) {
	stored, err := r.view().ReadNamed(r.path)
	if err != nil {
		return r.failed(r.explain(err))
	}
	file, err := r.open(stored)
	if strings.HasSuffix(r.path, secrets.Suffix) {
		file = file.AsPrivate(schema.NewFile(file.Name, stored).PublicHash())
	}
	return file, err
}

// open returns the file that is stored as these bytes, and decrypts one that is sealed.
func (r reference) open(stored []byte) (*schema.File, error) {
	key := r.dir.key
	switch {
	case key.sum != nil && *key.sum == sha256.Sum256(stored):
		return r.failed(fmt.Errorf("%s is the age key itself, which a plan may not name", r))
	case !strings.HasSuffix(r.path, secrets.Suffix):
		return schema.NewFile(r.String(), stored), nil
	case key.err != nil:
		return r.failed(key.err)
	case key.sum == nil:
		return r.unavailable(fmt.Sprintf("%s is encrypted, and needs --age-key", r)), nil
	}
	plain, err := key.decrypt(stored)
	if err != nil {
		return r.failed(fmt.Errorf("%s %w", r, err))
	}
	return schema.NewFile(r.String(), plain), nil
}

func (r reference) unavailable(why string) *schema.File {
	return &schema.File{Name: r.String(), Unavailable: why}
}

func (r reference) failed(err error) (*schema.File, error) { return r.unavailable(err.Error()), err }

func (r reference) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return missingError{r.String()}
	}
	return fmt.Errorf("cannot read %s: %s", r, repo.Reason(err))
}

// tree reads the folder or file that a field names, but for hidden names. It returns nil as
// file does. If follow is not nil, it is given each file that has a content, and returns
// further files and folders to take in, by path from that file's folder.
func (p *clusterPlan) tree(field *fields.Field, follow func(path string, content []byte) []string) *schema.Tree {
	return p.readTree(field, follow, p.fileFault(field))
}

// optionalTree is tree for what only an install needs: that a secret is missing is only a warning.
func (p *clusterPlan) optionalTree(field *fields.Field, follow func(path string, content []byte) []string) *schema.Tree {
	return p.readTree(field, follow, field.Warnf)
}

func (p *clusterPlan) readTree(field *fields.Field, follow func(string, []byte) []string, reportMissingSecret func(string, ...any)) *schema.Tree {
	ref, ok := p.dir.reference(field)
	if !ok {
		return nil
	}
	tree := &schema.Tree{Name: ref.String(), Path: strings.TrimSuffix(ref.path, secrets.Suffix), Files: map[string]*schema.File{}}
	if ref.secret {
		tree.PublicHash = ref.String()
	}
	if ref.view() == nil {
		tree.Unavailable = ref.noSecrets()
		return tree
	}
	// What only a secret names is read last, so that the public hash is the same without a key.
	walk := treeWalk{tree: tree, field: field, follow: follow, seen: map[string]bool{}, next: []reference{ref}}
	err := walk.run()
	if !ref.secret {
		tree.PublicHash = hashFiles(tree)
	}
	for err == nil && len(walk.later) > 0 {
		walk.next, walk.later = walk.later, nil
		err = walk.run()
	}
	if err == nil {
		return tree
	}
	report := p.fileFault(field)
	if _, missing := errors.AsType[missingError](err); missing && ref.secret {
		report = reportMissingSecret
	}
	report("%v", err)
	tree.Unavailable = err.Error()
	return tree
}

// A treeWalk fills a tree.
type treeWalk struct {
	tree   *schema.Tree
	field  *fields.Field
	follow func(path string, content []byte) []string
	seen   map[string]bool
	// next is still to be read. So is later, which secrets name.
	next, later []reference
}

func (w *treeWalk) run() error {
	for ; len(w.next) > 0; w.next = w.next[1:] {
		if err := w.add(w.next[0]); err != nil {
			return err
		}
	}
	return nil
}

// add takes in a file, and notes what it or a folder leads to.
func (w *treeWalk) add(r reference) error {
	if w.seen[r.path] {
		return nil
	}
	w.seen[r.path] = true
	names, isFolder, err := r.view().ListNamed(r.path)
	if err != nil {
		return r.explain(err)
	}
	for _, name := range names {
		w.next = append(w.next, r.join(name))
	}
	name := strings.TrimSuffix(r.path, secrets.Suffix)
	if isFolder || w.tree.Files[name] != nil {
		return nil
	}
	file, err := r.read(w.field)
	w.tree.Files[name] = file
	if w.follow == nil || !file.Available() {
		return err
	}
	content, _ := file.Bytes()
	queue := &w.next
	if file.IsPrivate() {
		queue = &w.later
	}
	for _, named := range w.follow(name, content) {
		*queue = append(*queue, r.join(path.Join("..", named)))
	}
	return err
}
