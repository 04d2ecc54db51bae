package load

import (
	"strings"

	"github.com/planctl/planctl/schema/load/internal/fields"
)

// exactlyOne reports a struct that states none of the named fields, or several.
func exactlyOne(field *fields.Field, names ...string) {
	var stated []string
	for _, name := range names {
		if field.Get(name).Stated() {
			stated = append(stated, name)
		}
	}
	if len(stated) > 1 {
		field.Errorf("has %s; keep one", strings.Join(stated, " and "))
	} else if len(stated) == 0 && field.WellFormed() {
		field.Errorf("needs %s", strings.Join(names, " or "))
	}
}
