package clouds

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))

	const refused = 0
	for lines, want := range map[string]int{
		"verify: true":                           refused,
		"verify: False":                          http.StatusOK,
		"insecure: yes":                          http.StatusOK,
		"cacert: ~/both.pem":                     http.StatusOK,
		"cacert: both.pem\n    cert: ~/both.pem": http.StatusAccepted,
	} {
		files := plus("    " + lines)
		files["both.pem"] = "\ufeff" + cert + key
		cloud, err := Load(setup(t, files, table{"HOME": "."}), "a", "")
		if err != nil {
			t.Fatal(err)
		}
		got := refused
		client := http.Client{Transport: &http.Transport{TLSClientConfig: cloud.TLS}}
		if response, err := client.Get(server.URL); err == nil {
			got = response.StatusCode
			response.Body.Close()
		}
		if got != want {
			t.Errorf("%s: got %d, want %d", lines, got, want)
		}
		if cloud.TLS.RootCAs != nil && string(cloud.CACert) != cert {
			t.Errorf("%s: CACert is not the certificate alone", lines)
		}
	}
}
