package load

import (
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// A lookup is the place from which a template is named.
type lookup struct {
	// blame is the field of the plans at which the faults of a collection's template are reported.
	blame *fields.Field
	// collection holds the template that names a base. It is empty for one of the plans' own.
	collection string
	// above names the templates that are built on the one that is looked for.
	above []string
}

// findTemplate returns the template that a field names, or nil once it has said why there is none.
// A plain name is that of a neighbour, or else of a built-in one. So a collection means the same in any plans.
func (dir *dirPlan) findTemplate(name *fields.Field, from lookup) *templatePlan {
	if !name.WellFormed() {
		return nil
	}
	if collection, short, foreign := strings.Cut(name.Text(), "/"); foreign {
		return dir.findInCollection(name, collection, short, from)
	}
	short, neighbours := name.Text(), namesOf(dir.root.Get("template"))
	if from.collection != "" {
		neighbours = dir.collection(from.collection).names()
	}
	full := path.Join(from.collection, short)
	// A template can build on the built-in one that it hides.
	itself := len(from.above) > 0 && from.above[len(from.above)-1] == full
	switch {
	case (itself || !slices.Contains(neighbours, short)) && slices.Contains(dir.collection(builtin).names(), short):
		return dir.collectionTemplate(builtin, short, from)
	case !slices.Contains(neighbours, short):
		name.Errorf("there is no template %q; %s", short, spelling.Suggest(short, append(neighbours, dir.collection(builtin).names()...)))
		return nil
	case from.circles(name, full):
		return nil
	case from.collection != "":
		return dir.collectionTemplate(from.collection, short, from)
	}
	return dir.ownTemplate(short, from.above)
}

func (dir *dirPlan) findInCollection(name *fields.Field, collection, short string, from lookup) *templatePlan {
	switch declared := dir.root.Get("collection").Get(collection); {
	case collection == builtin || !declared.Stated():
		name.Errorf("no collection %q is defined here or in a parent folder; write collection: %[1]q: {git: \"URL\", tag: \"TAG\"}", collection)
		return nil
	case !declared.WellFormed():
		return nil
	}
	switch opened := dir.collection(collection); {
	case opened.err != nil:
		name.Errorf("cannot use the collection %s: %v", collection, opened.err)
	case !slices.Contains(opened.names(), short):
		name.Errorf("there is no template %q; %s", name.Text(), spelling.Suggest(short, opened.names()))
	case !from.circles(name, name.Text()):
		return dir.collectionTemplate(collection, short, from)
	}
	return nil
}

// ownTemplate returns one of the plans' own, or nil if it has a fault, which it reports once.
func (dir *dirPlan) ownTemplate(name string, above []string) *templatePlan {
	t, known := dir.own[name]
	if !known {
		value := dir.value.LookupPath(cue.MakePath(cue.Str("template"), cue.Str(name)))
		t = &templatePlan{name: name, field: dir.root.Get("template").Get(name), value: value}
		if !dir.link(t, lookup{blame: t.field.Get("base"), above: above}) {
			t = nil
		}
		dir.own[name] = t
	}
	return t
}

// collectionTemplate returns one of a collection, or nil if it has a fault.
func (dir *dirPlan) collectionTemplate(collection, name string, from lookup) *templatePlan {
	value := dir.collection(collection).templates.LookupPath(cue.MakePath(cue.Str(name)))
	field := dir.root.Get("template").Get(name).ReadAlike(value, fields.Origin{Blame: from.blame, Path: from.blame.Path()})
	t := &templatePlan{name: path.Join(collection, name), field: field, value: value, builtin: collection == builtin}
	if t.builtin && slices.Contains(from.above, name) {
		t.name = "built-in " + name // Each layer needs a name of its own.
	}
	from.collection = collection
	if !dir.link(t, from) {
		return nil
	}
	return t
}
