// Package ignition reads and adds to Ignition configs, each in its own spec version.
//
// A config goes in and out through Ignition's types and validator for its version. In
// between it is plain JSON, as what planctl adds has the same shape in every 3.x.
// No error repeats any of a config, and each ends a sentence that starts with its name.
package ignition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Config is an Ignition config that is being edited.
type Config struct {
	version string
	root    object
	// text is the JSON that was parsed.
	text []byte
	// unknownToButane is a key that its translation has dropped.
	unknownToButane string
}

// An object is a JSON object.
type object map[string]any

// at returns the object at a path, and makes it if need be.
func (o object) at(path ...string) object {
	for _, name := range path {
		child, ok := o[name].(map[string]any)
		if !ok {
			child = map[string]any{}
			o[name] = child
		}
		o = child
	}
	return o
}

func (o object) list(name string) []any {
	items, _ := o[name].([]any)
	return items
}

func (o object) text(name string) string {
	text, _ := o[name].(string)
	return text
}

func (o object) add(list string, item any) { o[list] = append(o.list(list), item) }

// find returns the item of a list whose key has a value, and adds one if need be.
func (o object) find(list, key, value string) object {
	for _, item := range o.list(list) {
		if item := object(item.(map[string]any)); item[key] == value {
			return item
		}
	}
	item := map[string]any{key: value}
	o.add(list, item)
	return item
}

// New returns an empty config.
func New() *Config { return empty(defaultVersion) }

func empty(number string) *Config {
	c := &Config{version: number, root: object{}}
	c.root.at("ignition")["version"] = number
	return c
}

var plainVersion = regexp.MustCompile(`^\d{1,2}(\.\d{1,2}){0,2}(-experimental)?$`)

// Parse reads and validates a config, which is JSON or Butane.
func Parse(data []byte) (*Config, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("is empty")
	}
	var unknownKey string
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		if data, unknownKey, err = translate(data); err != nil {
			return nil, err
		}
	}
	var head struct {
		Ignition struct {
			Version string `json:"version"`
		} `json:"ignition"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, explainJSON(data, err)
	}
	c := &Config{version: head.Ignition.Version, text: data, unknownToButane: unknownKey}
	switch {
	case versions[c.version].config != nil:
	case plainVersion.MatchString(c.version):
		return nil, fmt.Errorf("has spec %s; planctl takes %s", c.version, knownVersions)
	default:
		return nil, fmt.Errorf("has no ignition.version such as %q, so it is not an Ignition config", defaultVersion)
	}
	data, err = versions[c.version].read(data)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return c, decoder.Decode(&c.root)
}

// Bytes validates the config and returns it.
func (c *Config) Bytes() ([]byte, error) {
	data, err := json.Marshal(c.root)
	if err != nil {
		return nil, err
	}
	return versions[c.version].read(data)
}

// Canonical returns a text that is the same for two configs that differ only in layout,
// in the order of keys, or in fields that are empty or unknown. Marks hold its hash, so
// it must not change between releases.
func (c *Config) Canonical() string {
	data, _ := json.Marshal(pruned(map[string]any(c.root))) // It came from JSON.
	return string(data)
}

// pruned returns nil for a value that holds nothing.
func pruned(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, child := range value {
			child = pruned(child)
			if child != nil {
				kept[name] = child
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, child := range value {
			kept[i] = pruned(child)
		}
		return kept
	}
	return value
}
