package openstack

import (
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Each declared input of a server has a metadata item. The others, which are most, share one,
// as every item is a row that Nova reads for each list. An input's own item comes before that one.
const (
	inputPrefix   = "planctl:input:"
	undeclaredKey = "planctl:undeclared"
)

func holdsInputs(key string) bool { return key == undeclaredKey || strings.HasPrefix(key, inputPrefix) }

func (m metadata) setInputs(inputs []schema.Input) {
	for _, input := range inputs {
		longer := strings.TrimSpace(m[undeclaredKey] + " " + input.Field)
		if input.Value == schema.Undeclared && len(longer) <= maxMark {
			m[undeclaredKey] = longer
		} else {
			m[inputPrefix+input.Field] = input.Value
		}
	}
}

// inputs returns the inputs, by field name.
func (m metadata) inputs() []schema.Input {
	var inputs []schema.Input
	for key, value := range m {
		if field, ok := strings.CutPrefix(key, inputPrefix); ok {
			inputs = append(inputs, schema.Input{Field: field, Value: value})
		}
	}
	for field := range strings.FieldsSeq(m[undeclaredKey]) {
		if _, own := m[inputPrefix+field]; !own {
			inputs = append(inputs, schema.Input{Field: field, Value: schema.Undeclared})
		}
	}
	slices.SortFunc(inputs, func(a, b schema.Input) int { return strings.Compare(a.Field, b.Field) })
	return inputs
}

// split parts the items that hold inputs from the rest.
func (m metadata) split() (inputs, rest metadata) {
	inputs, rest = metadata{}, metadata{}
	for key, value := range m {
		if holdsInputs(key) {
			inputs[key] = value
		} else {
			rest[key] = value
		}
	}
	return inputs, rest
}

// sharedInputs lets the like nodes of a set have one list of inputs. It is by cluster and set.
type sharedInputs map[[2]string]readInputs

type readInputs struct {
	items  metadata
	inputs []schema.Input
}

func (s sharedInputs) of(owner providers.Mark, items metadata) []schema.Input {
	set := [2]string{owner.Cluster, owner.Set}
	if !maps.Equal(s[set].items, items) {
		s[set] = readInputs{items, slices.Clip(items.inputs())}
	}
	return s[set].inputs
}
