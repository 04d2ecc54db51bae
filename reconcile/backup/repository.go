// Package backup stores the backups of one cluster, reads them and prunes them.
//
// A backup is two files in the folder FLEET/CLUSTER. The snapshot is etcd's own, compressed with gzip and sealed with
// age. The manifest is written last, and alone makes it a backup. docs/reference/backups.md has the format.
package backup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
)

// Options are what a Repository needs besides the plan's backup block.
type Options struct {
	// Keyring names the fleet and the cluster. Its AgeKey may be nil: List and Prune need none, and a plain
	// etcd can be backed up for Recipients alone.
	Keyring clusterkeys.Keyring
	// PlainEtcd is set for a cluster that has no keys. Any other refuses a backup without them, which anyone could have made.
	PlainEtcd bool
	// AllowedFolders are those that the operator lets plans use.
	AllowedFolders []string
	// Getenv is os.Getenv if it is nil.
	Getenv func(string) string
}

// A Repository is the backups of one cluster in one place. Several goroutines and processes may use it at
// once. Opening one asks no server, and it needs no closing.
type Repository struct {
	store     objectstore.Store
	place     string
	keyring   clusterkeys.Keyring
	plainEtcd bool
}

// The kinds of error, for errors.Is. The errors themselves are whole sentences.
var (
	ErrMissing      = errors.New("missing")
	ErrDamaged      = errors.New("damaged")
	ErrOtherCluster = errors.New("another cluster's")
	// ErrOtherKey is also for a backup by an age key that is not trusted, and for the lack of any key.
	ErrOtherKey    = errors.New("sealed for another key")
	ErrNewerFormat = errors.New("of a newer format")
	// ErrUnreachable says nothing of any backup: the store cannot be used just now.
	ErrUnreachable = errors.New("out of reach")
	// ErrNotAllowed is that of Open for a folder outside AllowedFolders.
	ErrNotAllowed = objectstore.ErrNotAllowed
)

// A fault is an error of one of those kinds.
type fault struct {
	error
	kind error
}

func (f fault) Unwrap() []error { return []error{f.error, f.kind} }

func faultf(kind error, format string, args ...any) error {
	return fault{fmt.Errorf(format, args...), kind}
}

func unreachable(err error) error { return fault{err, ErrUnreachable} }

func damaged(name, how string) error {
	return faultf(ErrDamaged, "the backup %s is damaged: %s; use another", name, how)
}

// Open returns the repository of the keyring's cluster in a place.
func Open(place *schema.Backup, opts Options) (*Repository, error) {
	store, err := openStore(place, opts)
	if err != nil {
		return nil, unreachable(err)
	}
	own := strings.TrimRight(place.To, "/") + "/" + opts.Keyring.Fleet + "/" + opts.Keyring.Cluster
	return &Repository{store: store, place: own, keyring: opts.Keyring, plainEtcd: opts.PlainEtcd}, nil
}

// Place is where the cluster's own backups lie, for messages.
func (r *Repository) Place() string { return r.place }

func openStore(place *schema.Backup, opts Options) (objectstore.Store, error) {
	fleet, cluster, bucket := opts.Keyring.Fleet, opts.Keyring.Cluster, place.Bucket
	if bucket == nil {
		if _, ok := objectstore.Within(opts.AllowedFolders, place.Folder); !ok {
			return nil, faultf(ErrNotAllowed, "the folder %s is not allowed for backups", place.Folder)
		}
		return objectstore.OpenFolder(opts.AllowedFolders, filepath.Join(place.Folder, fleet, cluster))
	}
	ca, err := contentOf(bucket.CA)
	if err != nil {
		return nil, err
	}
	credentials, err := contentOf(bucket.Credentials)
	if err != nil {
		return nil, err
	}
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	return objectstore.OpenS3(objectstore.S3Options{
		Bucket: bucket.Name, Prefix: path.Join(bucket.Prefix, fleet, cluster), Endpoint: bucket.Endpoint, Region: bucket.Region,
		PathStyle: bucket.PathStyle, CA: ca, Credentials: credentials, Getenv: opts.Getenv,
	})
}

func contentOf(file *schema.File) (*objectstore.File, error) {
	if file == nil {
		return nil, nil
	}
	content, err := file.Bytes()
	return &objectstore.File{Name: file.Name, Content: content}, err
}
