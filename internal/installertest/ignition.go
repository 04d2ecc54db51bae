package installertest

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	ignitionVersion = "3.2.0"
	// Where bootstrap has its files.
	assetsDir      = "/opt/openshift/"
	tlsDir         = assetsDir + "tls/"
	pullSecretPath = "/root/.docker/config.json"
)

func (c *config) apiURL(host string) string { return "https://" + host + "." + c.domain() + ":6443" }

func (c *config) passwd() object {
	keys := strings.FieldsFunc(c.SSHKey, func(r rune) bool { return r == '\n' })
	return object{"users": []object{{"name": "core", "sshAuthorizedKeys": keys}}}
}

func dataURL(text []byte) string {
	return "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(text)
}

// pointer is the config that sends a node to the machine config server.
func (s *state) pointer(role string) []byte {
	host := "api-int." + s.config.domain()
	if _, vips := s.config.platform(); vips != nil {
		host = vips.APIVIPs[0]
	}
	return must(json.Marshal(object{"ignition": object{
		"version":  ignitionVersion,
		"config":   object{"merge": []object{{"source": "https://" + net.JoinHostPort(host, "22623") + "/config/" + role}}},
		"security": object{"tls": object{"certificateAuthorities": []object{{"source": dataURL(s.RootCA.Cert)}}}},
	}}))
}

func (s *state) ignitionConfigs(r release) files {
	c := s.config
	balancer, localhost, admins := newSigner("kube-apiserver-lb-signer", tenYears), newSigner("kube-apiserver-localhost-signer", tenYears), newSigner("admin-kubeconfig-signer", tenYears)
	kubelets, admin := newSigner("kubelet-signer", oneDay), admins.issueAdmin()
	serverCAs := slices.Concat(localhost.Cert, balancer.Cert)
	kubeconfig := must(yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "admin", "preferences": object{},
		"clusters": []object{{"name": c.Metadata.Name, "cluster": object{"server": c.apiURL("api"), "certificate-authority-data": serverCAs}}},
		"contexts": []object{{"name": "admin", "context": object{"cluster": c.Metadata.Name, "user": "admin"}}},
		"users":    []object{{"name": "admin", "user": object{"client-certificate-data": admin.Cert, "client-key-data": admin.Key}}},
	}))

	// The real config's scripts and RSA keys come to this much, and gzip gains little on it.
	scripts := make([]byte, 200_000)
	_, _ = rand.Read(scripts)
	carried := files{
		"/usr/local/bin/bootkube.sh":              scripts,
		"/usr/local/bin/release-image.sh":         []byte("RELEASE_IMAGE=" + r.image() + "\n"),
		pullSecretPath:                            []byte(c.PullSecret),
		assetsDir + "auth/kubeconfig":             kubeconfig,
		tlsDir + "root-ca.crt":                    s.RootCA.Cert,
		tlsDir + "admin-kubeconfig-ca-bundle.crt": admins.Cert,

		tlsDir + "kube-apiserver-complete-server-ca-bundle.crt": serverCAs,
		tlsDir + "kube-apiserver-complete-client-ca-bundle.crt": slices.Concat(admins.Cert, kubelets.Cert),
	}
	for name, pair := range map[string]keyPair{
		"kube-apiserver-lb-signer":          balancer,
		"kube-apiserver-lb-server":          balancer.issueServer(oneDay, "api."+c.domain()),
		"kube-apiserver-internal-lb-server": balancer.issueServer(oneDay, "api-int."+c.domain()),
		"kube-apiserver-localhost-signer":   localhost,
		"kube-apiserver-localhost-server":   localhost.issueServer(oneDay, "localhost"),
		"kubelet-signer":                    kubelets,
	} {
		carried[tlsDir+name+".crt"], carried[tlsDir+name+".key"] = pair.Cert, pair.Key
	}
	for name, text := range s.allManifests() {
		if !strings.HasPrefix(name, "cluster-api/") {
			carried[assetsDir+name] = text
		}
	}

	output := files{
		"bootstrap.ign":           s.bootstrap(carried),
		"auth/kubeconfig":         kubeconfig,
		"auth/kubeadmin-password": []byte(s.Password),
		"metadata.json":           must(json.Marshal(object{"clusterName": c.Metadata.Name, "clusterID": s.ClusterID, "infraID": s.InfraID, "featureSet": c.FeatureSet})),
	}
	for _, p := range c.pools() {
		output[p.Name+".ign"] = s.pointer(p.Name)
	}
	return output
}

func (s *state) bootstrap(carried files) []byte {
	var entries, units []object
	for _, path := range slices.Sorted(maps.Keys(carried)) {
		entries = append(entries, object{
			"path": path, "overwrite": true, "mode": 0o600, "user": object{"name": "root"}, "contents": object{"source": dataURL(carried[path])},
		})
	}
	for _, name := range []string{"approve-csr", "bootkube", "progress", "release-image"} {
		units = append(units, object{"name": name + ".service", "contents": "[Service]\nExecStart=/usr/local/bin/" + name + ".sh\n"})
	}
	return must(json.Marshal(object{
		"ignition": object{"version": ignitionVersion}, "passwd": s.config.passwd(), "storage": object{"files": entries}, "systemd": object{"units": units},
	}))
}
