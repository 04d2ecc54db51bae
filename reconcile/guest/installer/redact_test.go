package installer

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/schema"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestARefusalKeepsItsWordsAndLosesItsSecrets(t *testing.T) {
	view := viewOf(t, `openshift: {platform: "openstack", extraFiles: ["secret:more"], manifests: ["secret:private.yaml"]}`,
		"secret:pull", strings.ReplaceAll(pullSecret, ":{", ": {\r\n"),
		"secret:more", "proxy: {httpProxy: 'http://me:pr%40xy@proxy.example.net'}\npin: 246813",
		"secret:private.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: door, namespace: shop},
  data: {ini: "[a]\nkey = sesame\n", file: "data:,ope%6E-up"}, binaryData: {token: `+encode(`{"t": "inner-one"}`)+`}}`)
	view.Cluster.OpenShift.Fencing = []schema.BMC{{Password: schema.NewFile("", []byte("b\"m<c\r\n"))}, {Password: schema.NewFile("", []byte("at"))}}
	program := newCanned()
	check := &Check{Program: program, Clouds: clouds.FromYAML([]byte(cloudsYAML))}
	const plain = `that ConfigMap shop/door in "install-config.yaml": compute[0].replicas: Invalid value: 2`
	for said, want := range map[string]string{
		plain: plain,
		fmt.Sprintf("pullSecret: Invalid value: %q: why", pullSecret):                     `pullSecret: Invalid value: "[secret]": why`,
		"a " + encode(pullSecret) + " b":                                                  "a [secret] b",
		`"registry.example.org" has ` + pullAuth[:14] + "...":                             `"registry.example.org" has [secret]...`,
		"robot:pull-hunter2 or pull-hunter2":                                              "[secret] or [secret]",
		`b"m<c b\"m<c b\"m\u003cc b\\\"m<c`:                                               "[secret] [secret] [secret] [secret]",
		"password at, that":                                                               "password [secret], that",
		"Basic " + encode("root:b\"m<c!"):                                                 "Basic [secret]=",
		"pr@xy pr%40xy 246813 https://u:other@host":                                       "[secret] [secret] [secret] https://[secret]@host",
		"sesame open-up inner-one":                                                        "[secret] [secret] [secret]",
		`cloud: 'hunter2 and 'cloud: ''hunter2'`:                                          "[secret] and '[secret]'",
		"admin-hunter2 token-hunter2 Ab3de-fGh4j-kLm5n-pQr6s":                             "[secret] [secret] [secret]",
		"a -----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- b\x1b[0m": "a [secret] b [0m",
		strings.Repeat("é ", 330) + pullAuth + strings.Repeat(" é", 9):                    strings.Repeat("é ", 330) + "[secret...",
	} {
		program.err = &ExitError{Status: 3, Stderr: "level=error msg=" + strings.ReplaceAll(said, "\n", "\nlevel=error msg=")}
		if got := strings.TrimPrefix(create(t, check, view).Error(), "the installer refuses: "); got != want {
			t.Errorf("%q\n got %s\nwant %s", said, got, want)
		}
	}
}

func TestTheInstallersOwnFilesLeaveNoSecretInARefusal(t *testing.T) {
	view := viewOf(t, "")
	check, program := withStandIn(t)
	if err := program.Fail("ignition-configs", "no ${auth/kubeadmin-password} and ${auth/kubeconfig}"); err != nil {
		t.Fatal(err)
	}
	got := create(t, check, view).Error()
	if !strings.Contains(got, "no [secret] and") || !strings.Contains(got, "client-key-data: [secret]") || strings.Contains(got, "LS0t") {
		t.Error(got)
	}
}
