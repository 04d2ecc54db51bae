package schema

import (
	"strings"
	"time"
)

// Backup says where a cluster's etcd is saved, and how often.
type Backup struct {
	// To is the place as the plan states it, for messages. Either Bucket or Folder is set.
	To     string
	Bucket *Bucket
	// Folder is an absolute path on planctl's own machine. It is used only if the operator has allowed it.
	Folder string
	Every  time.Duration
	// Keep is how many backups pruning leaves.
	Keep int
}

// A Bucket is a place on a server that speaks S3.
type Bucket struct {
	// Prefix has no slash at either end, and may be empty.
	Name, Prefix string
	// Endpoint is a URL without a path. It and Region are empty where the plan leaves them to the environment.
	Endpoint, Region string
	// PathStyle is nil unless the plan states it.
	PathStyle *bool
	// CA is nil for the system's, and Credentials for those of the environment.
	CA, Credentials *File
}

const backupTimeLayout = "20060102-150405"

// BackupName returns the name of a cluster's backup. Names sort by time.
func BackupName(cluster string, taken time.Time) string {
	return cluster + "-" + taken.UTC().Format(backupTimeLayout)
}

// BackupTime returns when a backup was taken, if the name is that of one of this cluster's.
func BackupTime(cluster, name string) (taken time.Time, ok bool) {
	taken, err := time.Parse(backupTimeLayout, strings.TrimPrefix(name, cluster+"-"))
	return taken, err == nil && name == BackupName(cluster, taken)
}

// RecoveryGuide ends each message that names a restore.
const RecoveryGuide = "see docs/how-to/recover.md"
