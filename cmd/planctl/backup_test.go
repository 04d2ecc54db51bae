package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/schema"
)

// backedUp FOLDER KEYFILE DATE [damaged] stores a backup of acme's plain etcd db. Its snapshot has the canary, and is also written to snapshot.want.
func backedUp(ts *testscript.TestScript, _ bool, args []string) {
	ageKey, err := secrets.ReadKey(ts.MkAbs(args[1]))
	ts.Check(err)
	taken, err := time.Parse(time.DateOnly, args[2])
	ts.Check(err)
	folder := ts.MkAbs(args[0])
	repository, err := backup.Open(&schema.Backup{Folder: folder}, backup.Options{
		Keyring: clusterkeys.Keyring{AgeKey: ageKey, Fleet: "acme", Cluster: "db"}, PlainEtcd: true, AllowedFolders: []string{folder},
	})
	ts.Check(err)
	hash := sha256.Sum256([]byte(canary))
	snapshot := append([]byte(canary), hash[:]...)
	ts.Check(os.WriteFile(ts.MkAbs("snapshot.want"), snapshot, 0o600))
	info, err := repository.Write(context.Background(), backup.Draft{Taken: taken, Reason: "schedule"}, bytes.NewReader(snapshot))
	ts.Check(err)
	if len(args) > 3 {
		file := filepath.Join(folder, "acme", "db", info.File)
		content := []byte(ts.ReadFile(file))
		content[len(content)-1] ^= 1
		ts.Check(os.WriteFile(file, content, 0o600))
	}
}
