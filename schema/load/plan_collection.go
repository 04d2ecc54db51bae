package load

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/internal/lockfile"
	"github.com/planctl/planctl/plans"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// builtin is the name under which the built-in templates are kept as a collection.
const builtin = ""

// A library is where the clusters of a directory get their templates.
type library struct {
	// value is the directory's package, which holds its own.
	value       cue.Value
	fetch       fetch
	collections map[string]openedCollection
	// unfetched is true once a fetch has failed.
	unfetched bool
	// own holds the directory's own templates that have been asked for. A faulty one is nil.
	own map[string]*templatePlan
	// templates holds the one that each cluster uses, by the cluster's name.
	templates map[string]*templatePlan
}

// An openedCollection is a folder of templates that has been evaluated, or the reason that it could not be.
type openedCollection struct {
	templates cue.Value
	err       error
}

func checkCollection(field *fields.Field) {
	before := len(field.Problems())
	defer func() {
		if len(field.Problems()) > before {
			field.Abandon()
		}
	}()
	checkName(field, field.Name)
	git, folder := field.Get("git"), field.Get("path")
	if !git.Stated() {
		if statesAny(field, "tag", "commit") || !folder.Stated() {
			git.Errorf("is missing; write the URL of the collection's repository, or only a path for a folder of this one")
		}
		return
	}
	exactlyOne(field, "tag", "commit")
	if parsed, err := url.Parse(git.Text()); err == nil && parsed.User != nil {
		if _, password := parsed.User.Password(); password || parsed.Scheme != "ssh" {
			git.Errorf("holds a credential, which must not stand in a plan; reach a private collection by SSH")
		}
	}
}

func (c openedCollection) names() (names []string) {
	iter, err := c.templates.Fields()
	for err == nil && iter.Next() {
		names = append(names, iter.Selector().Unquoted())
	}
	slices.Sort(names)
	return names
}

// collection evaluates one when it is first asked for, so one that is out of reach
// holds back only the folders that use it.
func (dir *dirPlan) collection(name string) openedCollection {
	c, ok := dir.collections[name]
	if !ok {
		c.templates, c.err = dir.openCollection(name)
		dir.collections[name] = c
	}
	return c
}

func (dir *dirPlan) openCollection(name string) (cue.Value, error) {
	folder, err := dir.collectionFolder(name)
	if err != nil {
		return cue.Value{}, err
	}
	if info, err := dir.repository.Stat(folder); err != nil || !info.IsDir() {
		return cue.Value{}, fmt.Errorf("it has no folder %s; correct its path", dir.root.Get("collection").Get(name).Get("path").Shown())
	}
	pkg, err := dir.repository.Build(folder, dir.repository.ModuleOf(folder))
	if err == nil {
		if templates := pkg.Value.LookupPath(cue.MakePath(cue.Str("template"))); templates.Exists() {
			return templates, nil
		}
		err = cmp.Or(pkg.Value.Err(), errors.New(`no file of "package plans" there defines a template`))
	}
	problem := fields.Explain(err, fields.Position{File: folder})[0]
	return cue.Value{}, fmt.Errorf("%s: %s", schema.Position(problem.Position), problem.Message)
}

// collectionFolder returns where a collection's templates are in the repository's view.
func (dir *dirPlan) collectionFolder(name string) (string, error) {
	if name == builtin {
		// No collection has a capital in its name.
		return path.Join(dir.repository.Mount("Builtin", repo.NewSnapshot(plans.Builtin)), "templates"), nil
	}
	field := dir.root.Get("collection").Get(name)
	folder, git := field.Get("path"), field.Get("git")
	inside := path.Clean(folder.Text())
	if !git.Stated() && !path.IsAbs(inside) {
		inside = path.Join(path.Dir(folder.Position.File), inside)
	}
	if !fs.ValidPath(inside) {
		return "", errors.New("its path leads out of the repository")
	}
	if !git.Stated() {
		return inside, nil
	}
	commit, err := dir.pinnedCommit(field)
	if err != nil {
		return "", err
	}
	files, err := dir.fetch(git.Text(), commit)
	if err != nil {
		dir.unfetched = true
		return "", err
	}
	return path.Join(dir.repository.Mount(name, files), inside), nil
}

// lockPath returns the lock file of a collection: the one beside the file that names its tag.
func lockPath(collection *fields.Field) string {
	return path.Join(path.Dir(collection.Get("tag").Position.File), lockfile.Name)
}

func (dir *dirPlan) pinnedCommit(collection *fields.Field) (string, error) {
	tag := collection.Get("tag")
	if !tag.Stated() {
		return strings.ToLower(collection.Get("commit").Text()), nil
	}
	file := lockPath(collection)
	data, err := dir.repository.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	lock, err := lockfile.Parse(path.Join(dir.job.Prefix, file), data)
	if err != nil {
		return "", err
	}
	commit, locked := lock[lockfile.Pin{Git: collection.Get("git").Text(), Tag: tag.Text()}]
	if !locked {
		return "", fmt.Errorf("its tag %s is not locked; run planctl templates lock, and commit %s", tag.Text(), path.Join(dir.job.Prefix, file))
	}
	return commit, nil
}
