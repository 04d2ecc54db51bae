//go:build lab

package etcd

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/planctl/planctl/internal/s3test"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// An operator runs the planctl binary on a world, with an age key and an S3 server.
type operator struct {
	*world
	shell *harness.Shell
	s3    *s3test.Server
	site  *httptest.Server
	key   string
}

func newOperator(w *world) *operator {
	t := w.t
	o := &operator{world: w, s3: s3test.Start(t), site: httptest.NewServer(w.cloud), key: filepath.Join(t.TempDir(), "age.key")}
	t.Cleanup(o.site.Close)
	w.write("clouds.yaml", sandbox.CloudsYAML(o.site.URL))
	o.shell = harness.NewShell(t, append(o.s3.Env(), "OS_CLIENT_CONFIG_FILE="+filepath.Join(w.dir, "clouds.yaml"))...)
	for _, name := range []string{"ca.crt", "client.crt", "client.key"} {
		o.shell.Write(name, string(w.read(name)))
	}
	o.shell.Planctl(0, "keygen", "--out", o.key)
	return o
}

// plan writes the plan, with more fields in its cluster.
func (o *operator) plan(more string) {
	written := o.shell.Write("plan.new", fmt.Sprintf(planText, more))
	o.must(os.Rename(written, filepath.Join(o.shell.Dir, "plan.cue")))
}

func (o *operator) planctl(status int, args ...string) harness.Output {
	o.t.Helper()
	return o.shell.Planctl(status, slices.Concat(args, []string{"--age-key", o.key})...)
}

func (o *operator) serve() *harness.Daemon {
	return o.shell.Serve("--dir", ".", "--interval", "1s", "--age-key", o.key)
}

// A backup is what the JSON of the commands and the daemon tells of one.
type backup struct {
	Name, Reason, Error string
	Size                int64
}

func (o *operator) backUp() (taken backup) {
	o.t.Helper()
	o.must(json.Unmarshal([]byte(o.planctl(0, "backup", "now", "db", "-o", "json").Stdout), &taken))
	return taken
}

func (o *operator) backups() []backup {
	o.t.Helper()
	var list struct{ Backups []backup }
	o.must(json.Unmarshal([]byte(o.shell.Planctl(0, "backup", "list", "db", "-o", "json").Stdout), &list))
	return list.Backups
}

// awaitBackup returns the last good backup, once the daemon shows one.
func (o *operator) awaitBackup(daemon *harness.Daemon) backup {
	o.t.Helper()
	var status struct{ Clusters []struct{ Backup backup } }
	harness.Eventually(o.t, "a backup", func() error {
		body, err := daemon.Get("/api/v1/clusters")
		o.must(errors.Join(err, json.Unmarshal(body, &status)))
		if len(status.Clusters) == 0 || status.Clusters[0].Backup.Name == "" {
			return fmt.Errorf("the daemon shows %s", body)
		}
		return nil
	})
	return status.Clusters[0].Backup
}

func (w *world) read(name string) []byte {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	w.must(err)
	return content
}

// client leads to one node, for what etcdctl cannot do.
func (w *world) client(index int) *clientv3.Client {
	w.t.Helper()
	cert, err := tls.X509KeyPair(w.read("client.crt"), w.read("client.key"))
	w.must(err)
	config := &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(w.read("ca.crt"))
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{memberFile(w.server(index))["ETCD_ADVERTISE_CLIENT_URLS"]}, TLS: config, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithAuthority("127.0.0.1")},
	})
	w.must(err)
	w.t.Cleanup(func() { client.Close() })
	return client
}
