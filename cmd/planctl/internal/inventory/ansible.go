package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

// A group is one of an inventory in Ansible's YAML format.
type group struct {
	Vars     map[string]text    `yaml:"vars,omitempty"`
	Hosts    map[text]*hostVars `yaml:"hosts"`
	Children map[string]*group  `yaml:"children,omitempty"`
}

type hostVars struct {
	Facts  map[string]text `yaml:",inline"`
	Labels map[text]text   `yaml:"planctl_labels"`
}

// A text stays one in Ansible, which would read no as false and run {{ this }} as a template.
type text string

func (t text) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}
	// Only where it is needed, as newer releases guess the type of whatever has the tag.
	if strings.Contains(string(t), "{") || strings.HasPrefix(string(t), "#jinja2:") {
		node.Tag = "!unsafe"
	}
	return node, nil
}

// Such a name is no range, template or group to Ansible, and not localhost: each group's has an underscore, or is all.
var plainHostName = regexp.MustCompile(`^[a-z0-9][a-z0-9.]*-[a-z0-9.-]+$`)

// Ansible returns the whole inventory of a status, or an error. named is true if its clusters were asked for by name,
// so that no other can be missing. Each warning names a node that is left out, as it has no address.
func Ansible(live report.Live, named bool) (inventory string, warnings []string, err error) {
	if live.Gaps == nil {
		return "", nil, errors.New("the daemon is too old to say whether it knows all nodes; upgrade it, or leave out --server")
	}
	for _, gap := range live.Gaps {
		if gap.Cluster != "" || !named {
			return "", nil, fmt.Errorf("no inventory, as it might lack nodes: %s; --cluster gives that of the clusters that are known", gap)
		}
	}
	all := &group{Hosts: map[text]*hostVars{}, Children: map[string]*group{}}
	for _, h := range hostsOf(live) {
		switch {
		case !h.address(Floating).IsValid():
			warnings = append(warnings, fmt.Sprintf("cluster %s: node %s has no address, and is not in the inventory", h.Cluster, h.Name))
		case !plainHostName.MatchString(h.Name):
			return "", nil, fmt.Errorf("cluster %s: %q is no name that planctl gives a node; check the mark of the VM %s", h.Cluster, h.Name, h.ID)
		case all.Hosts[text(h.Name)] != nil:
			return "", nil, fmt.Errorf("two clusters have a node named %s, which Ansible would take for one; choose one with --cluster", h.Name)
		default:
			all.add(h)
		}
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(map[string]*group{"all": all}), encoder.Close()); err != nil {
		return "", nil, err
	}
	return out.String(), warnings, nil
}

func (g *group) add(h Host) {
	vars := &hostVars{Facts: map[string]text{"ansible_host": text(h.address(Floating).String())}, Labels: map[text]text{}}
	g.Hosts[text(h.Name)] = vars
	for name, value := range h.facts() {
		vars.Facts["planctl_"+name] = text(value)
		if slices.Contains([]string{"cluster", "set", "role", "site", "stage"}, name) {
			g.join(h, name+"_"+inGroupName(value))
		}
	}
	for key, value := range h.Labels {
		vars.Labels[text(key)] = text(value)
		g.join(h, labelGroup(key, value))
	}
	if h.User != "" {
		// As a host's variable, it would override the operator's group_vars.
		g.join(h, "user_"+inGroupName(h.User)).Vars = map[string]text{"ansible_user": text(h.User)}
	}
}

// join puts a host into a child group, and returns that.
func (g *group) join(h Host, name string) *group {
	if g.Children[name] == nil {
		g.Children[name] = &group{Hosts: map[text]*hostVars{}}
	}
	g.Children[name].Hosts[text(h.Name)] = nil
	return g.Children[name]
}

func labelGroup(key, value string) string {
	return "label_" + inGroupName(key) + "__" + inGroupName(value)
}

// inGroupName writes a text with the characters that Ansible allows, so that no two texts give the same.
// A hyphen between letters or digits is one underscore, and any other sign is three and its byte in hex.
// That leaves two underscores to part a label's key from its value.
func inGroupName(s string) string {
	plain := func(i int) bool {
		return i >= 0 && i < len(s) && ('a' <= s[i] && s[i] <= 'z' || 'A' <= s[i] && s[i] <= 'Z' || '0' <= s[i] && s[i] <= '9')
	}
	var name strings.Builder
	for i := range len(s) {
		switch {
		case plain(i):
			name.WriteByte(s[i])
		case s[i] == '-' && plain(i-1) && plain(i+1):
			name.WriteByte('_')
		default:
			fmt.Fprintf(&name, "___%02x", s[i])
		}
	}
	return name.String()
}
