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

// A guest reads its server's metadata, through the metadata service or the config drive, but not
// its tags. So a hash that may cover a secret is in a tag, planctl:input:FIELD=VALUE, and its item
// says only inTag. Servers of format 1 have the hash in the item.
const inTag = "(in a tag)"

func holdsInputs(key string) bool { return key == undeclaredKey || strings.HasPrefix(key, inputPrefix) }

func (m metadata) setInputs(inputs []schema.Input) {
	for _, input := range inputs {
		longer := strings.TrimSpace(m[undeclaredKey] + " " + input.Field)
		switch {
		case input.MayCoverSecret():
			m[inputPrefix+input.Field] = inTag
		case input.Value == schema.Undeclared && len(longer) <= maxMark:
			m[undeclaredKey] = longer
		default:
			m[inputPrefix+input.Field] = input.Value
		}
	}
}

// inputTags returns the tags that go with the items of setInputs.
func inputTags(inputs []schema.Input) (tags []string) {
	for _, input := range inputs {
		if input.MayCoverSecret() {
			tags = append(tags, inputPrefix+input.Field+"="+input.Value)
		}
	}
	return tags
}

// readTags puts each tag's value into its item. An input whose tag is gone is dropped, so that
// clearing a server's tags replaces no node, and its field is returned.
func (m metadata) readTags(tags []string) (lost []string) {
	for key, value := range m {
		if value != inTag {
			continue
		}
		i := slices.IndexFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, key+"=") })
		if i < 0 {
			delete(m, key)
			lost = append(lost, strings.TrimPrefix(key, inputPrefix))
			continue
		}
		m[key] = tags[i][len(key)+1:]
	}
	slices.Sort(lost)
	return lost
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
