//go:build lab

package etcd

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
)

var etcdMegabytes = flag.Int("etcd-megabytes", 150, "how much TestLabABackupTakesLittleMemory puts into etcd")

// The daemon's memory before its plan has a backup is compared with its peak after the first.
func TestLabABackupTakesLittleMemory(t *testing.T) {
	const lone = "nodes: ctlplane: replicas: 1\n"
	o := newOperator(newWorldWith(t, lone))
	o.fill(int64(*etcdMegabytes) * 1e6)

	o.plan(lone)
	daemon := o.serve()
	daemon.Await("db", "converged", "")
	before, _ := daemon.Memory()
	began := time.Now()
	o.plan(lone + fmt.Sprintf(`backup: to: "s3://%s"`, o.s3.Bucket))
	o.awaitBackup(daemon)
	took := time.Since(began)
	_, peak := daemon.Memory()
	daemon.Stop()

	began = time.Now()
	o.planctl(0, "backup", "verify", "db")
	size := o.backups()[0].Size / 1e6
	t.Logf("a backup of %d MB took %.1f s, and %.0f MB beyond the daemon's %.0f; verifying it took %.1f s",
		size, took.Seconds(), peak-before, before, time.Since(began).Seconds())
	if size < int64(*etcdMegabytes) || peak-before >= 100 {
		t.Errorf("want at least %d MB in under 100 MB of memory", *etcdMegabytes)
	}
}

// fill grows etcd to a size. Random values do not shrink, so as much is uploaded as is read.
func (w *world) fill(size int64) {
	ctx, client, random := w.t.Context(), w.client(0), rand.NewChaCha8([32]byte{})
	for batch := 0; ; batch++ {
		status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, new(pb.StatusRequest))
		if w.must(err); status.DbSizeInUse >= size {
			return
		}
		var puts errgroup.Group
		for i := range 16 {
			value := make([]byte, 1e6)
			_, _ = random.Read(value) // It never fails.
			puts.Go(func() error {
				_, err := client.Put(ctx, fmt.Sprintf("filler/%d/%d", batch, i), string(value))
				return err
			})
		}
		w.must(puts.Wait())
	}
}
