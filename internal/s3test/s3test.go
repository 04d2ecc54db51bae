// Package s3test runs a real S3 server on loopback, for lab tests. It is SeaweedFS, whose weed comes from PATH.
package s3test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/planctl/planctl/internal/kubetest"
)

// A Server has one bucket, and lets nobody in without credentials. It ends with its test.
type Server struct {
	// Endpoint is https://127.0.0.1:PORT, and PlainEndpoint the same server without TLS.
	Endpoint, PlainEndpoint string
	Bucket                  string
	AccessKey, SecretKey    string
	// ReaderKey has the same SecretKey, and may only list and read.
	ReaderKey string
	// CA is PEM, and CAFile holds it.
	CA     []byte
	CAFile string
	// Client is for a test to look at the bucket, or to damage what is in it.
	Client *minio.Client
}

// Start returns a server that is ready. That takes seconds, so let subtests share one.
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("weed"); err != nil {
		t.Fatalf("%v; install conda-forge's seaweedfs, as .ci/run does", err)
	}
	dir, authority := t.TempDir(), kubetest.NewAuthority(t)
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var ports []string
	port := func() string {
		for {
			if free := kubetest.FreePort(t); !slices.Contains(ports, free) {
				ports = append(ports, free)
				return free
			}
		}
	}
	secure, plain := port(), port()
	s := &Server{
		Endpoint: "https://127.0.0.1:" + secure, PlainEndpoint: "http://127.0.0.1:" + plain, Bucket: "backups",
		AccessKey: "writer", ReaderKey: "reader", SecretKey: rand.Text(), CA: authority.Cert, CAFile: write("ca.crt", authority.Cert),
	}
	cert, key := authority.Issue(t, "s3", time.Now().Add(24*time.Hour))
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + filepath.Join(dir, "f"), "-s3.localSocket=" + filepath.Join(dir, "s"),
		"-s3", "-s3.port=" + plain, "-s3.port.https=" + secure, "-s3.port.grpc=" + port(), "-s3.port.iceberg=0",
		"-s3.cert.file=" + write("s3.crt", cert), "-s3.key.file=" + write("s3.key", key),
		"-s3.config=" + write("s3.json", fmt.Appendf(nil, identities, s.AccessKey, s.ReaderKey, s.SecretKey)),
	}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+port(), "-"+part+".port.grpc="+port())
	}
	kubetest.Run(t, "weed", args...)
	s.connect(t)
	return s
}

const identities = `{"identities": [
	{"name": "writer", "credentials": [{"accessKey": %[1]q, "secretKey": %[3]q}], "actions": ["Admin", "Read", "List", "Write"]},
	{"name": "reader", "credentials": [{"accessKey": %[2]q, "secretKey": %[3]q}], "actions": ["Read", "List"]}]}`

// connect returns once the bucket takes an object.
func (s *Server) connect(t testing.TB) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CA)
	var err error
	s.Client, err = minio.New(strings.TrimPrefix(s.Endpoint, "https://"), &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Secure: true, Region: "us-east-1", MaxRetries: 1,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, probe := t.Context(), strings.Repeat("x", 1<<16)
	kubetest.Eventually(t, "the S3 server makes a bucket", func() bool { return s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{}) == nil })
	kubetest.Eventually(t, "the S3 server stores an object", func() bool {
		_, err := s.Client.PutObject(ctx, s.Bucket, "probe", strings.NewReader(probe), int64(len(probe)), minio.PutObjectOptions{})
		return err == nil && s.Client.RemoveObject(ctx, s.Bucket, "probe", minio.RemoveObjectOptions{}) == nil
	})
}

// Env returns the variables that lead to the server and let their user write, as NAME=VALUE.
func (s *Server) Env() []string {
	return []string{"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_CA_BUNDLE=" + s.CAFile, "AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey}
}

// Getenv is os.Getenv for just those.
func (s *Server) Getenv(name string) string {
	for _, variable := range s.Env() {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}
