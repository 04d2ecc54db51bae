package backup

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
)

// A Backup is this cluster's, and its snapshot is there. That of a kubeadm cluster is authentic.
type Backup struct {
	Info
	// Digest tells it from any other of its name, and covers the snapshot.
	Digest string
	// Keys and Record are zero for a plain etcd.
	Keys   clusterkeys.Keys
	Record Record
}

// Describe opens a backup's manifest. It does not read the snapshot.
func (r *Repository) Describe(ctx context.Context, name string) (*Backup, error) {
	if _, ok := schema.BackupTime(r.keyring.Cluster, name); !ok {
		return nil, faultf(ErrOtherCluster, "%q is not the name of a backup of %s; planctl backup list %[2]s shows them", name, r.keyring.Cluster)
	}
	m, err := r.readManifest(ctx, name)
	if err != nil {
		return nil, err
	}
	b, err := r.unseal(m)
	if err != nil {
		return nil, err
	}
	stored, err := r.store.Stat(ctx, m.File)
	if err != nil && !errors.Is(err, objectstore.ErrNotFound) {
		return nil, unreachable(err)
	}
	if err := m.checkFile(stored, err == nil); err != nil {
		return nil, err
	}
	return b, nil
}

func (i Info) checkFile(stored objectstore.Object, found bool) error {
	switch {
	case !found:
		return damaged(i.Name, "its snapshot is missing")
	case stored.Size != i.FileSize:
		return damaged(i.Name, fmt.Sprintf("its snapshot has %d bytes instead of %d", stored.Size, i.FileSize))
	}
	return nil
}

// unseal follows the chain of trust: an age key vouches for the keys, their seed for the manifest, and that has the snapshot's hash.
func (r *Repository) unseal(m manifest) (*Backup, error) {
	b := &Backup{Info: m.Info, Digest: fmt.Sprintf("%x", sha256.Sum256(m.content()))}
	switch {
	case r.keyring.AgeKey == nil:
		return nil, faultf(ErrOtherKey, "the backup %s is sealed: give the age key with --age-key", m.Name)
	case m.Keys == "" && r.plainEtcd:
		return b, nil
	case m.Keys == "":
		return nil, errNoKeys(m.Name)
	}
	envelope, err := r.keyring.Open(m.Keys)
	switch {
	case errors.Is(err, clusterkeys.ErrOtherKey):
		return nil, faultf(ErrOtherKey, "the keys in the backup %s %w; %s", m.Name, err, addTheKey)
	case err != nil:
		return nil, faultf(ErrOtherKey, "the keys in the backup %s %w; if a former key of yours took it, add that to the key file or to fleet.recipients", m.Name, err)
	case !hmac.Equal(m.MAC, envelope.Keys.BackupMAC(m.content())):
		return nil, damaged(m.Name, "its manifest was changed")
	}
	record, err := r.keyring.AgeKey.Decrypt([]byte(m.Record))
	if err != nil || json.Unmarshal(record, &b.Record) != nil {
		return nil, damaged(m.Name, "its record cannot be read")
	}
	b.Keys = envelope.Keys
	return b, nil
}

const addTheKey = "add the key of that time to the file of --age-key"

func errNoKeys(name string) error {
	return faultf(ErrOtherCluster, "the backup %s holds no keys, so it is not of a kubeadm cluster; use another", name)
}
