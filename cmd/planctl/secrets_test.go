package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"
)

// encodings returns the texts that betray a secret: itself, and its base64 at each offset, to a depth.
func encodings(secret string, depth int) []string {
	texts := []string{secret}
	for offset := 0; offset < 3 && depth > 0; offset++ {
		whole := secret[offset : len(secret)-(len(secret)-offset)%3]
		texts = append(texts, encodings(base64.StdEncoding.EncodeToString([]byte(whole)), depth-1)...)
	}
	return texts
}

// agekey FILE writes a new key, and sets $PUBLIC to its public half.
func agekey(ts *testscript.TestScript, _ bool, args []string) {
	key, err := age.GenerateX25519Identity()
	ts.Check(err)
	worldOf(ts).tokens.Store(key.String(), true)
	ts.Setenv("PUBLIC", key.Recipient().String())
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("# for a test\r\n"+key.String()+"\r\n"), 0o600))
}

const secretKubeconfig = `{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "http://%s"}}], users: [{name: a, user: {token: %s}}]}`

// assets DIR HOURS writes a folder as openshift-install does, with the canary in each file.
// Its Kubernetes API does not answer. The certificate in its bootstrap.ign lasts for so many hours more.
func assets(ts *testscript.TestScript, _ bool, args []string) {
	hours, err := strconv.Atoi(args[1])
	ts.Check(err)
	file := func(path, content string) string {
		return fmt.Sprintf(`{"path": %q, "contents": {"source": "data:;base64,%s"}}`, path, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	config := func(files ...string) string {
		return `{"ignition": {"version": "3.2.0"}, "storage": {"files": [` + strings.Join(files, ", ") + `]}}`
	}
	certificate := func(hours int) string {
		public, private, err := ed25519.GenerateKey(nil)
		ts.Check(err)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Duration(hours) * time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		ts.Check(err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	role := config(file("/etc/secret", canary), file("/etc/ca.crt", certificate(87600)))
	for name, content := range map[string]string{
		"bootstrap.ign":   config(file("/opt/tls/api.crt", certificate(hours)), file("/opt/big", strings.Repeat(canary, 225_000/len(canary)))),
		"master.ign":      role,
		"worker.ign":      role,
		"auth/kubeconfig": fmt.Sprintf(secretKubeconfig, ts.Getenv("GONE"), canary),
	} {
		name = filepath.Join(ts.MkAbs(args[0]), name)
		ts.Check(os.MkdirAll(filepath.Dir(name), 0o700))
		ts.Check(os.WriteFile(name, []byte(content), 0o600))
	}
}

// userdata NODE prints what a server was given.
func userdata(ts *testscript.TestScript, _ bool, args []string) {
	for _, server := range worldOf(ts).cloud.Load().Servers() {
		if server.Name == args[0] {
			fmt.Fprintf(ts.Stdout(), "%s\n", server.UserData)
			return
		}
	}
	ts.Fatalf("there is no server %s", args[0])
}

// echoUserData refuses a server in other words than Nova's usual ones, as another release might.
func echoUserData(out http.ResponseWriter, r *http.Request) {
	var create struct {
		Server struct {
			UserData string `json:"user_data"`
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&create) // planctl sends JSON.
	out.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(out, `{"badRequest": {"message": "'%s' is too long"}}`, create.Server.UserData)
}

// unwritten DIR... fails if any file has the canary: what is decrypted must stay in memory.
func unwritten(ts *testscript.TestScript, _ bool, args []string) {
	for _, dir := range args {
		ts.Check(filepath.WalkDir(ts.MkAbs(dir), func(name string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				checkSecrets(ts, ts.ReadFile(name))
			}
			return err
		}))
	}
}
