package importer

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/internal/manifests"
)

// readINI returns the sections of a file in the dialect of oslo.config: a section's name may have
// any case, an indented line goes on with the value above, and the last of a repeated key counts.
func (j *job) readINI(file string) value {
	d := &document{job: j, file: file}
	d.root = value{&element{document: d, line: 1, kind: yaml.MappingNode, used: true}}
	data, err := os.ReadFile(file)
	if err != nil {
		j.fail(err)
		return d.root
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(manifests.Text(data)))
	if strings.ContainsRune(text, 0) {
		j.fail(fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", file))
		return d.root
	}
	var section, last value
	for i, line := range strings.Split(text, "\n") {
		fail := func(message string) { j.fail(fmt.Errorf("%s:%d: %s", file, i+1, message)) }
		bare := strings.TrimSpace(line)
		split := strings.IndexAny(bare, "=:")
		switch indented := strings.IndexAny(line, " \t") == 0; {
		case bare == "" || bare[0] == '#' || bare[0] == ';':
			last = value{}
		case !utf8.ValidString(bare):
			fail("this line is not UTF-8 text; save the file as UTF-8")
		case indented && last.element != nil:
			last.scalar += "\n" + bare
		case indented:
			fail("an indented line goes on with a value, and none is above it; remove the indent")
		case bare[0] == '[' && strings.HasSuffix(bare, "]"):
			section, last = d.root.enter(strings.ToLower(bare[1:len(bare)-1]), i+1, yaml.MappingNode), value{}
		case split <= 0:
			fail(`this is neither a [section] nor a "key = value" line; correct it, or put # before it`)
		case section.element == nil:
			fail("this option is in no section; put a line such as [capi_helm] above it")
		default:
			last = section.enter(strings.TrimSpace(bare[:split]), i+1, yaml.ScalarNode)
			if strings.TrimRight(bare, "=") == last.key { // It may be a stray line of base64.
				last.path = section.pathTo("")
			}
			last.scalar = unquoted(strings.TrimSpace(bare[split+1:]))
		}
	}
	for _, section := range d.root.children {
		section.used = len(section.children) == 0
	}
	j.documents = append(j.documents, d)
	return d.root
}

// enter returns the child with a key, which it adds if there is none.
func (v value) enter(key string, line int, kind yaml.Kind) value {
	i := v.index(key)
	if i < 0 {
		i, v.children = len(v.children), append(v.children, v.missing(key))
	}
	child := v.children[i]
	earlier := child.line
	child.line = line
	if child.kind == yaml.ScalarNode {
		child.notef("repeats the key of line %d; this last one counts", earlier)
	}
	child.kind = kind
	return child
}

func unquoted(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && slices.Contains([]byte(`"'`), text[0]) {
		return text[1 : n-1]
	}
	return text
}
