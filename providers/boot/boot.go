// Package boot writes the config that a node reads on its first boot, for any provider.
//
// Expand calls For, then With for what the provider adds, and Check for a node that is not
// built yet. Create calls Render.
package boot

import (
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Node is what a config says of one machine. It is plain data, cheap to make, and prints no content.
type Node struct {
	HostName string
	// Base is the user's config, if any. All else is added to it.
	Base *schema.File
	// SSHKeys may log in as the user core.
	SSHKeys []string
	// Of two files with one path, or two units with one name, the later wins.
	Files []schema.NodeFile
	Units []schema.Unit
	// Member is nil but for a voter of a plain etcd.
	Member *Member
}

// For returns the config of a node as its plan gives it.
func For(node providers.Intent) Node {
	plan := node.Set.Machine
	return Node{HostName: node.Name, Base: plan.Ignition, SSHKeys: plan.SSHKeys, Files: plan.Files, Units: plan.Units}
}

// With adds generated files and units. The plan's own win over them, and no hash covers them.
func (n Node) With(files []schema.NodeFile, units []schema.Unit) Node {
	n.Files, n.Units = slices.Concat(files, n.Files), slices.Concat(units, n.Units)
	return n
}

// File returns a generated file, for With.
func File(path string, mode int, content string) schema.NodeFile {
	return schema.NodeFile{Path: path, Mode: mode, Content: schema.NewFile(path, []byte(content))}
}

// Service returns a generated unit that is enabled, for With.
func Service(name, content string) schema.Unit {
	return schema.Unit{Name: name, Enabled: new(true), Content: schema.NewFile(name, []byte(content))}
}

// Render returns the node's config, in the spec version of its Base, or else in 3.2.0.
// The result is secret. An error is not.
func (n Node) Render() ([]byte, error) {
	config, err := n.build()
	if err != nil {
		return nil, err
	}
	return n.bytes(config)
}

// A Verdict says whether a node can be created with its config.
type Verdict struct {
	// Blocked and Fault are for the fields of providers.Resource.
	Blocked, Fault string
	// Size is that of the rendered config, if there is one.
	Size int
}

// Check renders the config to judge it. That is costly, so let one node stand for its set.
func (n Node) Check(now time.Time) Verdict {
	if why := n.Unavailable(); why != "" {
		return Verdict{Blocked: why}
	}
	config, err := n.build()
	if err != nil {
		return Verdict{Fault: err.Error()}
	}
	data, err := n.bytes(config)
	if err != nil {
		return Verdict{Fault: err.Error()}
	}
	verdict := Verdict{Size: len(data)}
	if end := config.FirstExpiry(); !end.At.IsZero() && end.At.Before(now) {
		verdict.Blocked = fmt.Sprintf("%s has a certificate that expired on %s, in %s; generate it again",
			n.name(), end.At.UTC().Format("2006-01-02 15:04 MST"), end.Where)
	}
	return verdict
}

// Unavailable says why a file that the config needs has no content, if one has none.
func (n Node) Unavailable() string {
	files := []*schema.File{n.Base}
	for _, file := range n.Files {
		files = append(files, file.Content)
	}
	for _, unit := range n.Units {
		files = append(files, unit.Content)
	}
	for _, file := range files {
		if file != nil && file.Unavailable != "" {
			return file.Unavailable
		}
	}
	return ""
}

func (n Node) name() string {
	if n.Base == nil {
		return "the Ignition config"
	}
	return "the Ignition config from " + n.Base.Name
}

func (n Node) bytes(config *ignition.Config) ([]byte, error) {
	data, err := config.Bytes()
	if err != nil {
		return nil, fmt.Errorf("%s, with the plan's files and units, %w", n.name(), err)
	}
	return data, nil
}

func (n Node) base() (*ignition.Config, error) {
	if n.Base == nil {
		return ignition.New(), nil
	}
	data, err := n.Base.Bytes()
	if err != nil {
		return nil, err
	}
	config, err := ignition.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", n.Base, err)
	}
	return config, nil
}

func (n Node) build() (*ignition.Config, error) {
	config, err := n.base()
	if err != nil {
		return nil, err
	}
	config.SetFile(ignition.HostNameFile, 0o644, []byte(n.HostName+"\n"))
	for _, key := range n.SSHKeys {
		config.AddSSHKey(key)
	}
	if n.Member != nil {
		config.SetFile(MemberFile, 0o644, n.Member.environment(n.HostName))
	}
	return config, schema.AddToConfig(config, n.Files, n.Units)
}
