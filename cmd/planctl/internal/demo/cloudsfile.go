package demo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/internal/sandbox"
)

// WriteCloudsFile puts the sandbox at baseURL into a clouds.yaml, as the cloud "sandbox".
// The file's other entries and its comments stay.
func WriteCloudsFile(path, baseURL string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	merged, err := WithSandbox(old, baseURL)
	if err != nil {
		return fmt.Errorf("%s was left as it is, because %w: name another file", path, err)
	}
	return replaceFile(path, merged)
}

// errNotClouds stands in for the parser's errors, which can quote a password.
var errNotClouds = errors.New("it is not one valid YAML document with a mapping under clouds")

// WithSandbox returns the text of a clouds.yaml, which may be empty, with the cloud "sandbox" set.
func WithSandbox(old []byte, baseURL string) ([]byte, error) {
	var document, addition yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(old))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		// Blank, or comments only.
		return WithSandbox(slices.Concat(old, []byte("\nclouds:\n")), baseURL)
	} else if err != nil || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil, errNotClouds
	}
	if err := yaml.Unmarshal(sandbox.CloudsYAML(baseURL), &addition); err != nil {
		return nil, err
	}
	entry, next := descend(document.Content[0], "clouds", "sandbox"), descend(addition.Content[0], "clouds", "sandbox")
	if entry == nil {
		return nil, errNotClouds
	}
	if len(entry.Content) > 0 && !simulated(loginOf(entry), loginOf(next)) {
		return nil, errors.New("its cloud named sandbox is not a simulated one")
	}
	entry.Content = next.Content

	var merged bytes.Buffer
	encoder := yaml.NewEncoder(&merged)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
		return nil, errNotClouds
	}
	if yaml.Unmarshal(merged.Bytes(), new(yaml.Node)) != nil {
		return nil, errors.New("other entries refer to parts of its cloud named sandbox")
	}
	return merged.Bytes(), nil
}

// descend returns the mapping under some keys, and makes those that are missing. It
// returns nil if something else is in the way.
func descend(node *yaml.Node, keys ...string) *yaml.Node {
	if node.ShortTag() == "!!null" {
		node.Kind, node.Tag, node.Value = yaml.MappingNode, "!!map", ""
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	if len(keys) == 0 {
		return node
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == keys[0] {
			return descend(node.Content[i+1], keys[1:]...)
		}
	}
	child := &yaml.Node{Kind: yaml.MappingNode}
	node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: keys[0]}, child)
	return descend(child, keys[1:]...)
}

// A login is where an entry of clouds.yaml leads, and with which secret.
type login struct{ host, secret string }

// simulated looks at the secret too, as a tunnel puts a real cloud on loopback.
func simulated(old, next login) bool {
	return (old.secret == "" || old.secret == next.secret) && (old.host == next.host || net.ParseIP(old.host).IsLoopback())
}

func loginOf(entry *yaml.Node) login {
	var cloud struct {
		Auth struct {
			URL             string `yaml:"auth_url"`
			Password, Token string
			Credential      string `yaml:"application_credential_secret"`
		}
	}
	_ = entry.Decode(&cloud) // An entry of another shape has no login.
	address, err := url.Parse(cloud.Auth.URL)
	if err != nil {
		return login{}
	}
	return login{address.Hostname(), cmp.Or(cloud.Auth.Credential, cloud.Auth.Token, cloud.Auth.Password)}
}

// replaceFile never leaves half a file, which here could be someone's only credentials.
func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".clouds-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
