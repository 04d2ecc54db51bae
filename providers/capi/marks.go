package capi

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marks. They are a stored format.
const (
	// labelFleet and labelCluster are on a namespace, a Secret and each revision of a release.
	labelFleet   = "planctl/fleet"
	labelCluster = "planctl/cluster"
	// labelProject keeps apart the sites that share a management cluster.
	labelProject = "planctl/project"
	// labelRevision numbers the revision that planctl made. Helm copies it to one made by hand.
	labelRevision = "planctl/revision"
	// annotationOwner is FLEET/CLUSTER, on Cluster API's Cluster.
	annotationOwner = "planctl/owner"
	// annotationGrown is when a group last got more replicas without an upgrade.
	annotationGrown = "planctl/grown"
)

func deleting(object metav1.ObjectMeta) bool { return object.DeletionTimestamp != nil }

// deletedAt returns when an object's deletion began, or zero.
func deletedAt(object metav1.ObjectMeta) time.Time {
	if !deleting(object) {
		return time.Time{}
	}
	return object.DeletionTimestamp.UTC()
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}
