package load

import (
	"slices"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func checkClasses(site *fields.Field, _ *schema.Site) {
	for _, class := range site.Get("classes").Items() {
		if class.WellFormed() && !statesAny(class, "flavor", "cpus", "memoryMiB") {
			class.Errorf("needs a flavor, or cpus and memoryMiB")
		}
	}
}

// resolveClasses writes out what each class of a cluster means on its site. To all that
// follows, a class is the same as its flavor or sizes, so naming one replaces no node.
func (dir *dirPlan) resolveClasses(cluster *fields.Field) {
	site := dir.root.Get("site").Get(cluster.Get("site").Text())
	classes := site.Get("classes")
	for _, machine := range machinesOf(cluster) {
		class := machine.Get("class")
		meaning := classes.Get(class.Text())
		switch {
		case !class.Stated() || !class.WellFormed() || !site.Stated() || !classes.WellFormed():
		case statesAny(machine, "flavor", "cpus", "memoryMiB"):
			class.Errorf("stands beside a flavor or a size, which is what a class gives; keep one")
		case meaning.Stated():
			machine.Fill(meaning)
		case cluster.Get("state").Text() == "absent":
		case len(classes.Items()) == 0:
			class.Errorf("the site %s has no resource classes; write site: %[1]q: classes: %q: flavor: \"...\"", site.Name, class.Text())
		default:
			class.Errorf("the site %s has no resource class %q; %s", site.Name, class.Text(), spelling.Suggest(class.Text(), namesOf(classes)))
		}
	}
}

// machinesOf returns the structs of a cluster that take machine fields.
func machinesOf(cluster *fields.Field) []*fields.Field {
	return append([]*fields.Field{cluster.Get("machine")}, cluster.Get("nodes").Items()...)
}

func statesAny(field *fields.Field, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return field.Get(name).Stated() })
}

// namesOf returns the labels of a struct, sorted.
func namesOf(field *fields.Field) (names []string) {
	for _, item := range field.Items() {
		names = append(names, item.Name)
	}
	slices.Sort(names)
	return names
}

// textsOf returns the strings of a list.
func textsOf(list *fields.Field) (texts []string) {
	for _, item := range list.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}
