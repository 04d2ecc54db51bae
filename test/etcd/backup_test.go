//go:build lab

package etcd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/minio/minio-go/v7"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/test/e2e/harness"
)

// A relay lies between planctl and the S3 server.
type relay struct {
	*httptest.Server
	// cuts breaks each snapshot off half-way, and refuses denies all.
	cuts, refuses atomic.Bool
}

func (o *operator) newRelay() *relay {
	target, err := url.Parse(o.s3.PlainEndpoint)
	o.must(err)
	r, proxy := new(relay), httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = new(http.Transport)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	r.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if r.refuses.Load() {
			out.WriteHeader(http.StatusForbidden)
			return
		}
		if r.cuts.Load() && request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".age") {
			request.Body = io.NopCloser(io.MultiReader(io.LimitReader(request.Body, request.ContentLength/2), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		proxy.ServeHTTP(out, request)
	}))
	o.t.Cleanup(r.Close)
	return r
}

// The steps share one cluster and one server, as those take longer to start than any step.
func TestLabBackups(t *testing.T) {
	o := newOperator(newWorld(t))
	store := o.newRelay()
	to := func(prefix string) string {
		return fmt.Sprintf("backup: {to: \"s3://%s/%s\", endpoint: %q, keep: 2}\n", o.s3.Bucket, prefix, store.URL)
	}
	o.plan(to("hand"))
	o.restoreByHand()
	o.backUpDuringAlarms()
	o.prune()
	o.cutAnUpload(store)
	o.damageTheNewest()
	o.backUpOnTime(to("daemon"))
	o.changeVoters(to("voters"), store)
	o.tearDown(to("voters"))
}

func (o *operator) expectBackups(want ...backup) {
	o.t.Helper()
	o.equal("the backups", fmt.Sprint(o.backups()), fmt.Sprint(want))
}

// restoreByHand follows the manual.
func (o *operator) restoreByHand() {
	taken := o.backUp()
	o.equal("the reason", taken.Reason, "manual")
	o.expectBackups(taken)
	o.etcdctl(0, "put", "canary", "later")
	snapshot, data := filepath.Join(o.t.TempDir(), "snapshot.db"), filepath.Join(o.t.TempDir(), "data")
	o.planctl(0, "backup", "verify", "db", taken.Name, "--out", snapshot)
	o.etcdctl(0, "put", "canary", "alive")

	clients, peers := "http://127.0.0.1:"+kubetest.FreePort(o.t), "http://127.0.0.1:"+kubetest.FreePort(o.t)
	o.shell.Run(0, "etcdctl", "snapshot", "restore", snapshot, "--data-dir="+data, "--initial-cluster=default="+peers, "--initial-advertise-peer-urls="+peers)
	defer kubetest.Run(o.t, "etcd", "--data-dir="+data, "--listen-client-urls="+clients, "--advertise-client-urls="+clients, "--listen-peer-urls="+peers)()
	restored := o.shell.Run(0, "etcdctl", "--endpoints="+clients, "--dial-timeout=2m", "--command-timeout=2m", "get", "canary", "--print-value-only")
	o.equal("the restored canary", restored.Stdout, "alive\n")
}

func (o *operator) backUpDuringAlarms() {
	maintenance := pb.NewMaintenanceClient(o.client(0).ActiveConnection())
	alarm := func(action pb.AlarmRequest_AlarmAction, kind pb.AlarmType) {
		_, err := maintenance.Alarm(o.t.Context(), &pb.AlarmRequest{Action: action, Alarm: kind, MemberID: 1})
		o.must(err)
	}
	alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_NOSPACE)
	o.expectText(told(o.diff("")), "alarm:NOSPACE")
	o.backUp()
	alarm(pb.AlarmRequest_DEACTIVATE, pb.AlarmType_NOSPACE)
	alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_CORRUPT)
	o.expectText(o.planctl(2, "backup", "now", "db").Stderr, "alarm:CORRUPT", "may be corrupt too")
	alarm(pb.AlarmRequest_DEACTIVATE, pb.AlarmType_CORRUPT)
}

func (o *operator) prune() {
	const foreign = "hand/acme/db/db-20200101-000000.db"
	o.put(foreign, []byte("somebody else's"))
	older, newer := o.backUp(), o.backUp()
	o.expectBackups(newer, older)
	objects := o.objects("hand/")
	o.equal("the number of objects", fmt.Sprint(len(objects)), "5")
	o.expectText(strings.Join(objects, " "), foreign)
}

func (o *operator) cutAnUpload(store *relay) {
	before := o.backups()
	store.cuts.Store(true)
	defer store.cuts.Store(false)
	o.planctl(2, "backup", "now", "db")
	o.expectBackups(before...)
}

func (o *operator) damageTheNewest() {
	both := o.backups()
	const folder = "hand/acme/db/"
	var manifest struct{ File string }
	o.must(json.Unmarshal(o.get(folder+both[0].Name+".json"), &manifest))
	content := o.get(folder + manifest.File)
	content[len(content)-20] ^= 1
	o.put(folder+manifest.File, content)

	out := filepath.Join(o.t.TempDir(), "snapshot.db")
	o.expectText(o.planctl(2, "backup", "verify", "db", "--out", out).Stderr, both[0].Name+" is damaged")
	if _, err := os.Stat(out); !errors.Is(err, os.ErrNotExist) {
		o.t.Fatalf("a damaged backup has left a file: %v", err)
	}
	o.planctl(0, "backup", "verify", "db", both[1].Name)
}

func (o *operator) backUpOnTime(to string) {
	o.plan(to + "paused: true")
	daemon := o.serve()
	first := o.awaitBackup(daemon)
	metrics, err := daemon.Get("/metrics")
	o.must(err)
	o.expectText(string(metrics), `planctl_backup_last_success_timestamp_seconds{cluster="db"}`, `planctl_backup_interval_seconds{cluster="db"} 21600`)
	daemon.Stop()

	daemon = o.serve()
	o.equal("the last backup after a restart", o.awaitBackup(daemon).Name, first.Name)
	daemon.Stop()
	all := o.backups()
	o.equal("the backups", fmt.Sprint(len(all), all[0].Reason), "1schedule")
}

func (o *operator) changeVoters(to string, store *relay) {
	store.refuses.Store(true)
	o.plan(to + `nodes: ctlplane: retire: ["db-ctlplane-2"]`)
	daemon := o.serve()
	harness.Eventually(o.t, "two tries at the backup", func() error {
		if strings.Count(daemon.Log(), `msg="write failed" cluster=db verb=create kind=backup`) < 2 {
			return errors.New("the log does not tell of them")
		}
		return nil
	})
	daemon.Stop()
	o.expectVoters(0, 1, 2)

	store.refuses.Store(false)
	o.planctl(0, "sync", "--yes")
	o.expectVoters(0, 1, 3)
	o.equal("the reason", o.backups()[0].Reason, "voters")
}

func (o *operator) tearDown(to string) {
	before := o.backups()
	o.plan(to + `state: "absent"`)
	o.planctl(0, "sync", "--yes", "--approve", o.shell.Document(1, "diff").Digests())
	o.equal("the number of servers", fmt.Sprint(len(o.cloud.Servers())), "0")
	o.site.Close()
	o.expectBackups(before...)
	o.planctl(0, "backup", "verify", "db")
}

func (o *operator) get(key string) []byte {
	object, err := o.s3.Client.GetObject(o.t.Context(), o.s3.Bucket, key, minio.GetObjectOptions{})
	o.must(err)
	defer object.Close()
	content, err := io.ReadAll(object)
	o.must(err)
	return content
}

func (o *operator) put(key string, content []byte) {
	_, err := o.s3.Client.PutObject(o.t.Context(), o.s3.Bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	o.must(err)
}

func (o *operator) objects(prefix string) (keys []string) {
	for object := range o.s3.Client.ListObjects(o.t.Context(), o.s3.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		o.must(object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}
