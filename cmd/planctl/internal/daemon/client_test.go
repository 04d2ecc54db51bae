package daemon_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/internal/kubetest"
)

func TestClientUsesAPrivateCAAndAClientCertificate(t *testing.T) {
	authority, tomorrow := kubetest.NewAuthority(t), time.Now().Add(24*time.Hour)
	pair, err := tls.X509KeyPair(authority.Issue(t, "daemon", tomorrow))
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	answer := func(path, body string) {
		mux.HandleFunc(path+"/api/v1/clusters", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
	}
	answer("/planctl", `{"fleet": "acme", "source": {"location": "plans"}}`)
	answer("/other", `{"clusters": [{"name": "a"}]}`)
	answer("/login", `<html>`)
	server := httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(authority.Cert)
	server.StartTLS()
	defer server.Close()

	// As an editor on Windows saves it.
	save := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cert, key := authority.Issue(t, "operator", tomorrow)
	ca, own := save(authority.Cert), save(slices.Concat(cert, key))

	live, err := daemon.Client{URL: server.URL + "/planctl/?q=edge", CAFile: ca, CertFile: own}.Status(t.Context())
	if err != nil || live.Fleet != "acme" {
		t.Errorf("got the fleet %q, and %v", live.Fleet, err)
	}
	for want, client := range map[string]daemon.Client{
		"name the right one with --ca-file": {URL: server.URL},
		"begin the URL with https://":       {URL: server.Listener.Addr().String()},
		"holds no certificate":              {URL: server.URL, CAFile: save(key)},
		"a certificate and its key":         {URL: server.URL, CAFile: ca, CertFile: ca},
		"is no planctl daemon":              {URL: server.URL + "/other", CAFile: ca, CertFile: own},
		"or was cut off":                    {URL: server.URL + "/login", CAFile: ca, CertFile: own},
	} {
		if _, err := client.Status(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
