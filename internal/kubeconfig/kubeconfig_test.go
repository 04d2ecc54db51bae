package kubeconfig

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
)

type file struct {
	content string
	err     error
}

func (f file) Bytes() ([]byte, error) { return []byte(f.content), f.err }

func kubeconfigOf(user string) []byte { return kubetest.Kubeconfig("https://127.0.0.1:1", nil, user) }

func TestKubeconfigIsData(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(outside, []byte("from-outside\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded := map[string]file{
		"token":  {content: "\ufefffrom-inside\r\n"},
		"sealed": {err: errors.New("sealed.age is encrypted, and needs --age-key")},
	}
	const command = "exec: {apiVersion: client.authentication.k8s.io/v1, command: 'true'}"
	withAuthority := strings.Replace(string(kubeconfigOf("token: x")), `certificate-authority-data: ""`, "certificate-authority: "+outside, 1)
	for _, c := range []struct {
		kubeconfig   []byte
		trusted      bool
		token, fault string
	}{
		{kubeconfig: kubeconfigOf("tokenFile: token"), token: "from-inside"},
		{kubeconfig: kubeconfigOf("tokenFile: sealed"), fault: "needs --age-key"},
		{kubeconfig: kubeconfigOf("tokenFile: " + outside), fault: "outside the allowed folders"},
		{kubeconfig: kubeconfigOf("tokenFile: " + outside), trusted: true, token: "from-outside"},
		{kubeconfig: kubeconfigOf("tokenFile: ../token"), trusted: true, fault: "write an absolute path"},
		{kubeconfig: kubeconfigOf("client-certificate: " + outside), fault: "outside the allowed folders"},
		{kubeconfig: kubeconfigOf("client-key: " + outside), fault: "outside the allowed folders"},
		{kubeconfig: []byte(withAuthority), fault: "outside the allowed folders"},
		{kubeconfig: kubeconfigOf(command), fault: "runs a command"},
		{kubeconfig: kubeconfigOf(command), trusted: true},
		{kubeconfig: kubeconfigOf("auth-provider: {name: oidc}"), trusted: true, fault: "auth-provider"},
		{kubeconfig: []byte("\ufeff" + strings.ReplaceAll(string(kubeconfigOf("token: x")), "\n", "\r\n\r\n")), token: "x"},
		{kubeconfig: nil, fault: "no current context"},
		{kubeconfig: []byte("users:\n- token: s3cret: [\n"), fault: "cannot be parsed at line 2"},
	} {
		config, err := Config(c.kubeconfig, loaded, c.trusted)
		switch {
		case c.fault != "":
			if err == nil || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s: got %v, want %q", c.kubeconfig, err, c.fault)
			}
		case err != nil:
			t.Errorf("%s: %v", c.kubeconfig, err)
		case config.BearerToken != c.token:
			t.Errorf("%s: the token is %q, want %q", c.kubeconfig, config.BearerToken, c.token)
		}
	}
}

func TestExpiryOfAToken(t *testing.T) {
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 1900000000}`))
	for token, want := range map[string]time.Time{"a." + claims + ".c": time.Unix(1900000000, 0), "opaque": {}, "a.b.c": {}} {
		config, err := Config[File](kubeconfigOf("token: "+token), nil, false)
		if err != nil {
			t.Fatal(err)
		}
		if got := expiry(config); !got.Equal(want) {
			t.Errorf("%s expires %v, want %v", token, got, want)
		}
	}
}
