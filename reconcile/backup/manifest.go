package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
)

// format is that of the manifests which this version writes.
const format = 1

// A manifest's JSON is a stored format. The MAC covers all its fields, so a new one takes a new format.
type manifest struct {
	Format  int    `json:"format"`
	Fleet   string `json:"fleet"`
	Cluster string `json:"cluster"`
	Info
	// Keys is the cluster's keys as a site has them, and Record a sealed Record. A plain etcd has neither, and no MAC.
	Keys   string `json:"keys,omitempty"`
	Record string `json:"record,omitempty"`
	MAC    []byte `json:"mac,omitempty"`
}

// Info is what anyone can read of a backup. Its JSON is a stored format.
type Info struct {
	Name  string    `json:"name"`
	Taken time.Time `json:"taken"`
	// Reason is what it was taken for, such as "upgrade".
	Reason            string `json:"reason,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// CAHash tells a kubeadm cluster from an earlier one of its name.
	CAHash string `json:"caHash,omitempty"`
	// Size is that of etcd's snapshot. File names the sealed one, which has FileSize and FileSHA256.
	Size       int64  `json:"size"`
	File       string `json:"file"`
	FileSize   int64  `json:"fileSize"`
	FileSHA256 string `json:"fileSHA256"`
}

// content returns what is authenticated. It is the same however the file is indented, or ends its lines.
func (m manifest) content() []byte {
	m.MAC = nil
	text, _ := json.Marshal(m) // Only a time that JSON cannot hold would fail.
	return text
}

const (
	manifestSuffix = ".json"
	// maxManifest is many times what the keys take.
	maxManifest = 1 << 20
)

// A snapshot's file has a random part, so that no two uploads ever meet.
var snapshotFile = regexp.MustCompile(`^(.+)\.[a-z2-7]{10}\.db\.gz\.age$`)

func newSnapshotFile(name string) string {
	return name + "." + strings.ToLower(rand.Text()[:10]) + ".db.gz.age"
}

// snapshotTime returns the time in the name of a file, if that is one of this cluster's snapshots.
func (r *Repository) snapshotTime(file string) (time.Time, bool) {
	match := snapshotFile.FindStringSubmatch(file)
	if match == nil {
		return time.Time{}, false
	}
	return schema.BackupTime(r.keyring.Cluster, match[1])
}

func (r *Repository) readManifest(ctx context.Context, name string) (manifest, error) {
	text, err := r.manifestText(ctx, name)
	if errors.Is(err, objectstore.ErrNotFound) {
		return manifest{}, faultf(ErrMissing, "there is no backup %s in %s; planctl backup list %s shows those that there are", name, r.place, r.keyring.Cluster)
	} else if err != nil {
		return manifest{}, unreachable(err)
	}
	return r.parseManifest(name, text)
}

func (r *Repository) manifestText(ctx context.Context, name string) ([]byte, error) {
	file, err := r.store.Get(ctx, name+manifestSuffix)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxManifest))
}

// printable keeps a forged manifest from writing to a terminal.
var printable = regexp.MustCompile(`^[ -~]{0,200}$`)

// parseManifest returns a manifest that says that it is this cluster's, and of this name.
func (r *Repository) parseManifest(name string, text []byte) (manifest, error) {
	var m manifest
	var head struct{ Format int } // In a later format, any other field may mean something else.
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	err := cmp.Or(json.Unmarshal(text, &head), json.Unmarshal(text, &m))
	_, ownFile := r.snapshotTime(m.File)
	switch {
	case head.Format > format:
		return manifest{}, faultf(ErrNewerFormat, "the backup %s has format %d, and this planctl reads up to %d; use a newer planctl", name, head.Format, format)
	case err != nil || m.Format < 1 || !printable.MatchString(m.Fleet+m.Cluster) || !printable.MatchString(m.Reason+m.KubernetesVersion):
		return manifest{}, damaged(name, "its manifest cannot be read")
	case m.Fleet != r.keyring.Fleet || m.Cluster != r.keyring.Cluster:
		return manifest{}, faultf(ErrOtherCluster, "the backup %s is of the cluster %q in the fleet %q; use one of this cluster's", name, m.Cluster, m.Fleet)
	case m.Name != name:
		return manifest{}, damaged(name, "its manifest is that of another backup")
	case !ownFile || m.Size <= 0 || m.FileSize <= 0 || m.Taken.IsZero():
		return manifest{}, damaged(name, "its manifest is not complete")
	}
	return m, nil
}
