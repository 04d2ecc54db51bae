//go:build lab

package backup

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/s3test"
	"github.com/planctl/planctl/schema"
)

// realSnapshot returns one of an etcd that has just started.
func realSnapshot(t *testing.T) []byte {
	dir, url := t.TempDir(), "http://127.0.0.1:"+kubetest.FreePort(t)
	kubetest.Run(t, "etcd", "--data-dir="+dir+"/data", "--listen-peer-urls=http://127.0.0.1:"+kubetest.FreePort(t), "--listen-client-urls="+url, "--advertise-client-urls="+url)
	kubetest.Eventually(t, "etcd gives a snapshot", func() bool {
		return exec.CommandContext(t.Context(), "etcdctl", "--endpoints="+url, "snapshot", "save", dir+"/snapshot").Run() == nil
	})
	return must(os.ReadFile(dir + "/snapshot"))
}

func TestLabBucket(t *testing.T) {
	ctx, server, s := t.Context(), s3test.Start(t), newShelf(t)
	s.opts.Getenv = func(string) string { return "" }
	s.Repository = must(Open(&schema.Backup{To: "s3://backups/a/b", Bucket: &schema.Bucket{
		Name: server.Bucket, Prefix: "a/b", Endpoint: server.Endpoint, CA: schema.NewFile("ca.crt", server.CA),
		Credentials: schema.NewFile("secret:s3", []byte(strings.Join(server.Env(), "\n"))),
	}}, s.opts))
	const folder = "a/b/acme/shop/"
	put := func(key string, content []byte) {
		must(server.Client.PutObject(ctx, server.Bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{}))
	}
	put(folder+"notes.txt", []byte("foreign"))

	large, snapshot := etcdSnapshot(20<<20), realSnapshot(t)
	if _, err := s.Write(ctx, s.draft(noon, ""), bytes.NewReader(large[:len(large)-1])); err == nil {
		t.Error("a cut snapshot is stored")
	}
	old := must(s.Write(ctx, s.draft(noon, ""), bytes.NewReader(large)))
	check(t, s.verify(old.Name))
	twin := must(s.Write(ctx, s.draft(noon, ""), bytes.NewReader(snapshot)))
	plain := must(s.Snapshot(ctx, must(s.Describe(ctx, twin.Name))))
	defer plain.Close()
	check(t, iotest.TestReader(plain, snapshot))
	put(folder+twin.File, must(io.ReadAll(io.LimitReader(bytes.NewReader(large), twin.FileSize))))
	wantKind(t, s.verify(twin.Name), ErrDamaged)

	// As a kill leaves it. This server does not tell when an upload began, so only its name does.
	core := minio.Core{Client: server.Client}
	running := folder + newSnapshotFile(schema.BackupName("shop", noon.Add(99*time.Hour)))
	for _, key := range []string{folder + newSnapshotFile(old.Name), running} {
		must(core.NewMultipartUpload(ctx, server.Bucket, key, minio.PutObjectOptions{}))
	}
	latest := s.take(100, "")
	s.prune(latest, 1)
	wantKind(t, s.verify(old.Name), ErrMissing)
	check(t, s.verify(latest.Name))
	var left []string
	for o := range server.Client.ListObjectsIter(ctx, server.Bucket, minio.ListObjectsOptions{Recursive: true}) {
		left = append(left, o.Key)
	}
	for u := range server.Client.ListIncompleteUploads(ctx, server.Bucket, "", true) {
		left = append(left, u.Key)
	}
	want := []string{folder + "notes.txt", folder + latest.File, folder + latest.Name + manifestSuffix, running}
	if !slices.Equal(slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the bucket has\n%q, and should have\n%q", left, want)
	}
}
