package daemon

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/planctl/planctl/schema/load"
)

func exposed(t *testing.T, exposure Exposure) (address string) {
	source, err := Folder(t.TempDir(), load.Secrets{})
	check(t, err)
	_, address = start(t, Options{Source: source, Exposure: exposure})
	return address
}

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func TestTheTokenGuardsAllButTheProbes(t *testing.T) {
	dir, client := t.TempDir(), http.DefaultClient
	token := write(t, dir, "token", "\ufeffone\r\n")
	get := "GET http://" + exposed(t, Exposure{TokenFile: token})
	for _, path := range []string{"/", "/metrics", "/api/v1/clusters"} {
		answers(t, client, 401, get+path, "")
		answers(t, client, 401, get+path, "", "Authorization", "Bearer on")
	}
	answers(t, client, 200, get+"/metrics", "", "Authorization", "bearer one")
	answers(t, client, 200, get+"/api/v1/clusters", "", "Authorization", basic("anyone:one"))
	answers(t, client, 200, get+"/healthz", "")
	answers(t, client, 503, get+"/readyz", "")

	write(t, dir, "token", "two")
	answers(t, client, 401, get+"/metrics", "", "Authorization", "Bearer one")
	answers(t, client, 200, get+"/metrics", "", "Authorization", "Bearer two")
	write(t, dir, "token", "\n")
	answers(t, client, 500, get+"/metrics", "")
	check(t, os.Remove(token))
	answers(t, client, 500, get+"/metrics", "")
}

func TestTLSAndBasicAuthentication(t *testing.T) {
	dir, donor := t.TempDir(), httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check(t, err)
	write(t, dir, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	write(t, dir, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	hash, err := bcrypt.GenerateFromPassword([]byte("word"), bcrypt.MinCost)
	check(t, err)
	exposure := Exposure{ConfigFile: write(t, dir, "web.yml",
		"\ufefftls_server_config: {cert_file: tls.crt, key_file: tls.key}\r\nbasic_auth_users:\r\n  ops: "+string(hash)+"\r\n")}
	address := exposed(t, exposure)

	answers(t, donor.Client(), 200, "GET https://"+address+"/metrics", "", "Authorization", basic("ops:word"))
	answers(t, donor.Client(), 401, "GET https://"+address+"/metrics", "", "Authorization", basic("ops:other"))
	answers(t, donor.Client(), 401, "GET https://"+address+"/healthz", "")
	answers(t, donor.Client(), 400, "GET http://"+address+"/metrics", "", "Authorization", basic("ops:word"))

	exposure.TokenFile = write(t, dir, "token", "one")
	if err := exposure.Check(); err == nil || !strings.Contains(err.Error(), "use one of them") {
		t.Errorf("a token beside users: got %v", err)
	}
}

func TestWebhook(t *testing.T) {
	client := http.DefaultClient
	answers(t, client, 404, "POST http://"+exposed(t, Exposure{})+"/webhook", "")

	// The signature is from: printf '{"ref":"refs/heads/main"}' | openssl dgst -sha256 -hmac shared
	const body, signature = `{"ref":"refs/heads/main"}`, "b0ddf66fdedb79a81422de3179983896ef5afc15dae6ecc660be6cbb814116b2"
	dir := t.TempDir()
	d := New(Options{Exposure: Exposure{WebhookSecretFile: write(t, dir, "secret", "shared\n")}})
	server := httptest.NewServer(http.HandlerFunc(d.serveWebhook))
	defer server.Close()
	for _, c := range []struct {
		header, value, body string
		want                int
	}{
		{"X-Hub-Signature-256", "sha256=" + signature, body, 202},
		{"X-Gitea-Signature", signature, body, 202},
		{"X-Gitlab-Token", "shared", body, 202},
		{"X-Hub-Signature-256", "sha256=" + signature, body + " ", 401},
		{"X-Gitea-Signature", signature[:8], body, 401},
		{"X-Gitlab-Token", "share", body, 401},
		{"X-GitHub-Event", "push", body, 401},
	} {
		answers(t, client, c.want, "POST "+server.URL, c.body, c.header, c.value)
		if woken := len(d.wakeups) > 0; woken != (c.want == 202) {
			t.Fatalf("%+v: woken is %t", c, woken)
		} else if woken {
			<-d.wakeups
		}
	}

	d.options.Exposure.TokenFile = write(t, dir, "token", "one")
	post := "POST http://" + exposed(t, d.options.Exposure) + "/webhook"
	answers(t, client, 202, post, body, "X-Gitea-Signature", signature)
	answers(t, client, 413, post, strings.Repeat(" ", maxBodyBytes+1), "X-Gitea-Signature", signature)
}
