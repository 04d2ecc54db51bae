// Package ignition writes the config that a node reads on its first boot.
package ignition

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/vincent-petithory/dataurl"
)

// A Node is what a config says of one machine.
type Node struct {
	HostName string
	// SSHKeys may log in as the user core.
	SSHKeys []string
}

// Render returns the node's config. It has spec 3.2.0, which every OpenShift
// release since 4.8 accepts.
func (n Node) Render() ([]byte, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	config.Storage.Files = []types.File{file("/etc/hostname", n.HostName+"\n")}
	if keys := authorizedKeys(n.SSHKeys); len(keys) > 0 {
		config.Passwd.Users = []types.PasswdUser{{Name: "core", SSHAuthorizedKeys: keys}}
	}
	if report := validate.ValidateWithContext(config, nil); report.IsFatal() {
		return nil, fmt.Errorf("the Ignition config is not valid: %s", strings.TrimSpace(report.String()))
	}
	return json.Marshal(config)
}

func file(path, text string) types.File {
	source := "data:," + dataurl.EscapeString(text)
	return types.File{
		Node:          types.Node{Path: path, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{Mode: new(0o644), Contents: types.Resource{Source: &source}},
	}
}

// authorizedKeys drops blanks and repeats, as Ignition refuses a key that is given twice.
func authorizedKeys(keys []string) []types.SSHAuthorizedKey {
	var result []types.SSHAuthorizedKey
	for _, text := range keys {
		key := types.SSHAuthorizedKey(strings.TrimSpace(text))
		if key != "" && !slices.Contains(result, key) {
			result = append(result, key)
		}
	}
	return result
}
