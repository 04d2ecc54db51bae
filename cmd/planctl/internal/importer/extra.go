package importer

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// setExtra hands a value on to install-config.yaml, at a path of keys.
func setExtra(cluster *clusterSpec, value any, path ...string) {
	cluster.OpenShift.Extra = nest(cluster.OpenShift.Extra, value, path...)
}

// nest puts a value into a mapping, which may be nil, at a path of keys.
func nest(into map[string]any, value any, path ...string) map[string]any {
	if into == nil {
		into = map[string]any{}
	}
	if len(path) > 1 {
		inner, _ := into[path[0]].(map[string]any)
		value = nest(inner, value, path[1:]...)
	}
	into[path[0]] = value
	return into
}

// setSecretExtra is pass by way of a secret file of this name, which is a part of an install-config.yaml.
func (j *job) setSecretExtra(cluster *clusterSpec, name string, at value, data any, path ...string) {
	content, err := yaml.Marshal(nest(nil, data, path...))
	j.fail(err)
	cluster.OpenShift.ExtraFiles = append(cluster.OpenShift.ExtraFiles, at.toSecret(name, string(content)))
}

// A proxy is that block of an install-config.yaml.
type proxy struct {
	HTTP    string `yaml:"httpProxy,omitempty"`
	HTTPS   string `yaml:"httpsProxy,omitempty"`
	Exclude string `yaml:"noProxy,omitempty"`
}

// onlyHosts is false for a proxy with more than hosts and ports, such as a login.
func (p proxy) onlyHosts() bool {
	for _, text := range []string{p.HTTP, p.HTTPS} {
		address := plainURL(text)
		if address == nil || address.Opaque != "" || len(address.Path) > 1 {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Split(p.Exclude, ","), func(host string) bool { return !isWord(strings.TrimSpace(host)) })
}

func (j *job) setProxy(cluster *clusterSpec, at value, p proxy) {
	if !p.onlyHosts() {
		j.setSecretExtra(cluster, "proxy.yaml", at, p, "proxy")
		return
	}
	for key, text := range map[string]string{"httpProxy": p.HTTP, "httpsProxy": p.HTTPS, "noProxy": p.Exclude} {
		if text != "" {
			setExtra(cluster, text, "proxy", key)
		}
	}
}
