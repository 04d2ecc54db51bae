package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Draft is all of a new backup but the snapshot.
type Draft struct {
	Taken                     time.Time
	Reason, KubernetesVersion string
	// Keys are the cluster's as its site has them, with the CAs. They and Record are unset for a plain etcd.
	Keys   *clusterkeys.Envelope
	Record Record
}

// A Record is what a restore needs of a kubeadm cluster's own. Its JSON is a stored format.
type Record struct {
	API       providers.API            `json:"api,omitzero"`
	Settings  providers.Settings       `json:"settings,omitempty"`
	Addresses providers.KnownAddresses `json:"addresses,omitempty"`
}

const (
	// longestWrite is what lets Prune tell an upload that was abandoned from one that runs.
	longestWrite = 6 * time.Hour
	// latestName is how much later than Taken a backup may be named, as the names before were in use.
	latestName = time.Minute
)

// Write stores a backup, whose snapshot is the stream that etcd sends. Unless that is whole and stored, there is no backup.
func (r *Repository) Write(ctx context.Context, draft Draft, snapshot io.Reader) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, longestWrite)
	defer cancel()
	m := manifest{Format: format, Fleet: r.keyring.Fleet, Cluster: r.keyring.Cluster}
	m.Taken, m.Reason, m.KubernetesVersion = draft.Taken.UTC().Truncate(time.Second), draft.Reason, draft.KubernetesVersion
	m.File = newSnapshotFile(schema.BackupName(m.Cluster, m.Taken))
	recipients, err := r.seal(&m, draft)
	if err != nil {
		return Info{}, err
	}
	if err := r.upload(ctx, &m.Info, snapshot, recipients); err != nil {
		return Info{}, err
	}
	return r.publish(ctx, m, draft.Keys)
}

// seal puts the keys and the record into a manifest, and returns whom the backup is for.
func (r *Repository) seal(m *manifest, draft Draft) (recipients []string, err error) {
	ring := r.keyring
	switch {
	case r.plainEtcd && draft.Keys != nil, !r.plainEtcd && (draft.Keys == nil || draft.Keys.Keys.PKI == nil):
		return nil, errors.New("a backup holds the keys of a kubeadm cluster, with its CAs, and of no other")
	case r.plainEtcd && len(ring.Recipients) > 0:
		return ring.Recipients, nil
	case ring.AgeKey == nil:
		return nil, faultf(ErrOtherKey, "a backup is sealed with an age key: give one with --age-key")
	case r.plainEtcd:
		return ring.AgeKey.Recipients(), ring.Check()
	}
	if m.CAHash, err = draft.Keys.Keys.PKI.CAHash(); err != nil {
		return nil, err
	}
	if m.Keys, err = ring.Seal(draft.Keys.Keys, draft.Keys); err != nil {
		return nil, err
	}
	sealed, err := ring.Open(m.Keys)
	if err != nil {
		return nil, fmt.Errorf("the keys %w", err)
	}
	record, err := json.Marshal(draft.Record)
	if err == nil {
		record, err = secrets.Encrypt(record, sealed.Recipients)
	}
	m.Record = string(record)
	return sealed.Recipients, err
}

// upload stores the sealed snapshot, and notes its sizes and its hash.
func (r *Repository) upload(ctx context.Context, info *Info, snapshot io.Reader, recipients []string) error {
	source, file := &watched{Reader: newEtcdCheck(snapshot)}, &tally{Hash: sha256.New()}
	err := r.store.Put(ctx, info.File, func(w io.Writer) error {
		sealer, err := secrets.EncryptStream(io.MultiWriter(w, file), recipients)
		if err != nil {
			return err
		}
		packer := gzip.NewWriter(sealer)
		if info.Size, err = io.Copy(packer, source); err != nil {
			return err
		}
		return cmp.Or(packer.Close(), sealer.Close())
	})
	if source.err != nil {
		return fmt.Errorf("reading etcd's snapshot: %w", source.err)
	} else if err != nil {
		return unreachable(err)
	}
	info.FileSize, info.FileSHA256 = file.size, file.hex()
	stored, err := r.store.Stat(ctx, info.File)
	if err != nil && !errors.Is(err, objectstore.ErrNotFound) {
		return unreachable(err)
	} else if stored.Size != info.FileSize {
		return faultf(ErrUnreachable, "%s has kept %d of the snapshot's %d bytes; check that it has room", r.place, stored.Size, info.FileSize)
	}
	return nil
}

// publish writes the manifest under the first name that is free. If it fails the snapshot stays, as the
// manifest may have arrived all the same.
func (r *Repository) publish(ctx context.Context, m manifest, keys *clusterkeys.Envelope) (Info, error) {
	for later := time.Duration(0); later <= latestName; later += time.Second {
		m.Name = schema.BackupName(m.Cluster, m.Taken.Add(later))
		if keys != nil {
			m.MAC = keys.Keys.BackupMAC(m.content())
		}
		text, err := json.MarshalIndent(m, "", "  ")
		if err != nil {
			return Info{}, err
		}
		text = append(text, '\n')
		if _, err := r.parseManifest(m.Name, text); err != nil {
			return Info{}, err
		}
		if err := r.store.Create(ctx, m.Name+manifestSuffix, text); err != nil && !errors.Is(err, objectstore.ErrExists) {
			return Info{}, unreachable(err)
		}
		// Only this tells whose the name is: a request that was sent twice finds its own object in the way.
		stored, err := r.manifestText(ctx, m.Name)
		if err != nil {
			return Info{}, faultf(ErrUnreachable, "reading the manifest of %s again: %w", m.Name, err)
		} else if bytes.Equal(stored, text) {
			return m.Info, nil
		}
	}
	return Info{}, fmt.Errorf("all names up to %s are in use; check this machine's clock", m.Name)
}
