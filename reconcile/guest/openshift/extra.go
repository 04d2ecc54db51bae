package openshift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/schema"
)

// addExtras adds the fields that a plan passes through.
func addExtras(config mapping, o *schema.OpenShift) error {
	if at := merge(config, o.Extra); at != "" {
		return fmt.Errorf("openshift.extra gives %s another value than the plan does; remove it there", at)
	}
	for _, file := range o.ExtraFiles {
		data, err := file.Bytes()
		if err != nil {
			return err
		}
		var extra mapping
		// The parser's message can quote a password.
		if yaml.Unmarshal(data, &extra) != nil {
			return fmt.Errorf(`%s is not YAML with "key: value" lines, each key once`, file)
		}
		if at := merge(config, extra); at != "" {
			return fmt.Errorf("%s gives %s another value than the plan does; remove it there", file, at)
		}
	}
	return nil
}

// merge adds a copy of extra to config. It returns the path of a field on which they disagree, or "".
func merge(config, extra mapping) string {
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		value := extra[key]
		// The installer ignores the case of keys, so another spelling would be a second value.
		for known := range config {
			if strings.EqualFold(known, key) {
				key = known
			}
		}
		own, stated := config[key]
		// The plan has one compute pool, to which a list of one adds.
		if pools, ok := value.([]any); ok && key == "compute" && len(pools) == 1 && stated {
			own, value = own.([]any)[0], pools[0]
		}
		inner, isMapping := value.(mapping)
		if !stated && isMapping {
			own, stated = mapping{}, true
			config[key] = own
		}
		switch into, ok := own.(mapping); {
		case !stated:
			config[key] = value
		case ok && isMapping:
			if at := merge(into, inner); at != "" {
				return key + "." + at
			}
		case fmt.Sprint(own) != fmt.Sprint(value):
			return key
		}
	}
	return ""
}
