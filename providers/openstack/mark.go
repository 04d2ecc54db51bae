package openstack

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A mark is one line, in a description or under the metadata key "planctl":
//
//	planctl/1 fleet=acme cluster=edge set=worker node=edge-worker-0 suffix=-root
//
// The key's name is the node's, or else the cluster's, plus any suffix; a name that begins
// with neither is given whole, as name=. Every later format must keep the first three
// words, so that this release can tell which clusters to leave alone.
const (
	markPrefix = "planctl/"
	// maxMark is the length of a description, and of a metadata value.
	maxMark = 255

	markKey    = "planctl"
	roleKey    = "planctl:role"
	nonceKey   = "planctl:nonce"
	infraIDKey = "planctl:infra-id"
	// portIDKey holds the ID of the first port that a server was created with.
	portIDKey = "planctl:port"
)

// nthPortIDKey holds the ID of the port of a server's interface, counted from 0.
func nthPortIDKey(n int) string {
	if n == 0 {
		return portIDKey
	}
	return portIDKey + ":" + strconv.Itoa(n)
}

// A parsedMark is what a line says.
type parsedMark struct {
	providers.Mark
	// format is 0 when the version is not a number.
	format int
	name   string
}

// markText returns the line that marks a resource.
func markText(resource providers.Resource) string {
	m := resource.Mark
	words := []string{markPrefix + strconv.Itoa(providers.FormatVersion)}
	add := func(name, value string) {
		if value != "" {
			words = append(words, name+"="+url.QueryEscape(value))
		}
	}
	add("fleet", m.Fleet)
	add("cluster", m.Cluster)
	add("set", m.Set)
	add("node", m.Node)
	if suffix, ok := strings.CutPrefix(resource.Name, cmp.Or(m.Node, m.Cluster)); ok {
		add("suffix", suffix)
	} else {
		add("name", resource.Name)
	}
	return strings.Join(words, " ")
}

// parseMark reads a line. Words that it does not know, such as a person's note, are skipped.
func parseMark(text string) (m parsedMark, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), markPrefix)
	if !ok {
		return parsedMark{}, false
	}
	// An observation reads each mark several times, so this builds no list and no map.
	var suffix string
	first := true
	for word := range strings.FieldsSeq(rest) {
		if first {
			m.format, _ = strconv.Atoi(word)
			first = false
			continue
		}
		name, value, _ := strings.Cut(word, "=")
		value, _ = url.QueryUnescape(value)
		switch name {
		case "fleet":
			m.Fleet = cmp.Or(m.Fleet, value)
		case "cluster":
			m.Cluster = cmp.Or(m.Cluster, value)
		case "set":
			m.Set = cmp.Or(m.Set, value)
		case "node":
			m.Node = cmp.Or(m.Node, value)
		case "name":
			m.name = cmp.Or(m.name, value)
		case "suffix":
			suffix = cmp.Or(suffix, value)
		}
	}
	m.name = cmp.Or(m.name, cmp.Or(m.Node, m.Cluster)+suffix)
	return m, m.Fleet != "" && m.Cluster != ""
}

// stillMarks reports whether a line is the mark of an object's own cluster, and not of one that has adopted it since.
func stillMarks(text string, object providers.Object) bool {
	m, ok := parseMark(text)
	return ok && m.Fleet == object.Mark.Fleet && m.Cluster == object.Mark.Cluster
}

func isMark(text string) bool {
	_, ok := parseMark(text)
	return ok
}

func (m parsedMark) readable() bool { return m.format >= 1 && m.format <= providers.FormatVersion }

// metadata is the free-form properties of a server or a volume.
type metadata map[string]string

// markMetadata returns the metadata that marks a resource, with a VM's role, nonce, infra ID and inputs.
func markMetadata(resource providers.Resource) metadata {
	items := metadata{markKey: markText(resource)}
	if resource.Mark.Role != "" {
		items[roleKey] = string(resource.Mark.Role)
	}
	if resource.Mark.Nonce != "" {
		items[nonceKey] = resource.Mark.Nonce
	}
	if resource.Mark.InfraID != "" {
		items[infraIDKey] = resource.Mark.InfraID
	}
	items.setInputs(resource.Mark.Inputs)
	return items
}
