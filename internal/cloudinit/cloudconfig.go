package cloudinit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mergedLists are the keys to which planctl adds. cloud-init would drop one side if the other were no list.
var mergedLists = []string{"write_files", "ssh_authorized_keys"}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+): ([a-z ':,{}\[\]<>-]+)$`)

func parseConfig(text string) (*Source, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			return nil, fmt.Errorf("has a second document on line %d, so cloud-init would ignore all of it; keep one", second.Line)
		}
	}
	if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
		return nil, fmt.Errorf("is not YAML near line %s: %s", match[1], match[2])
	} else if !errors.Is(err, io.EOF) {
		return nil, errors.New("is not YAML; look for a control character, or for a value that begins with * and lacks quotes")
	}
	source := &Source{mediaType: typeConfig, canonical: "#cloud-config"}
	if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
		return source, nil
	}
	root := document.Content[0]
	if source.keys, err = keysOf(root); err != nil {
		return nil, err
	}
	source.text, source.canonical = strings.TrimLeft(text, " \t\n"), source.canonical+" "+digests{}.of(root)
	return source, nil
}

func keysOf(root *yaml.Node) (keys []string, err error) {
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`has no key on line %d; a cloud-config is made of keys such as "runcmd:"`, root.Line)
	}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		if slices.Contains(keys, key.Value) {
			return nil, fmt.Errorf("repeats a key on line %d, and cloud-init would drop the first; join the two", key.Line)
		}
		if slices.Contains(mergedLists, key.Value) && value.Kind != yaml.SequenceNode {
			return nil, fmt.Errorf("has no list under %s, on line %d; give it one, or remove the key", key.Value, key.Line)
		}
		keys = append(keys, key.Value)
	}
	return keys, nil
}

// digests has a hash of what each node means. It is kept so that aliases cost nothing, however they nest.
type digests map[*yaml.Node]string

func (d digests) of(node *yaml.Node) string {
	node = cmp.Or(node.Alias, node)
	if digest, known := d[node]; known {
		return digest
	}
	d[node] = "cycle"
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		pairs := slices.Collect(slices.Chunk(node.Content, 2))
		// Of two equal keys the later wins, so those keep their order.
		slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return strings.Compare(d.of(a[0]), d.of(b[0])) })
		parts = []string{"map"}
		for _, pair := range pairs {
			parts = append(parts, d.of(pair[0]), d.of(pair[1]))
		}
	case yaml.SequenceNode:
		parts = []string{"list"}
		for _, item := range node.Content {
			parts = append(parts, d.of(item))
		}
	default:
		parts = meaningOf(node)
	}
	d[node] = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%+q", parts)))
	return d[node]
}

// cloud-init reads YAML 1.1, in which these are no strings unless they are quoted.
var (
	plainTrue  = regexp.MustCompile(`^(true|True|TRUE|yes|Yes|YES|on|On|ON)$`)
	plainFalse = regexp.MustCompile(`^(false|False|FALSE|no|No|NO|off|Off|OFF)$`)
	plainNull  = regexp.MustCompile(`^(~|null|Null|NULL|)$`)
	// plainOther matches numbers, dates and the key that merges.
	plainOther = regexp.MustCompile(`^([-+]?(0x[0-9a-fA-F_]+|0b[01_]+|\d[\d_]*(:[0-5]?\d)*(\.[\d_]*([eE][-+]\d+)?)?|\.(\d[\d_]*|inf|Inf|INF|nan|NaN|NAN))|\d{4}-\d\d?-\d\d?([Tt ].*)?|<<)$`)
)

func meaningOf(scalar *yaml.Node) []string {
	switch text := scalar.Value; {
	case scalar.Style&yaml.TaggedStyle != 0:
		return []string{scalar.Tag, text}
	case scalar.Style != 0:
	case plainTrue.MatchString(text):
		return []string{"true"}
	case plainFalse.MatchString(text):
		return []string{"false"}
	case plainNull.MatchString(text):
		return []string{"null"}
	case plainOther.MatchString(text):
		return []string{"plain", text}
	}
	return []string{"!!str", scalar.Value}
}
