package capi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/planctl/planctl/reconcile/guest/kubernetes"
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
	// noteOwner is FLEET/CLUSTER, on Cluster API's Cluster.
	noteOwner = "planctl/owner"
)

type metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int               `json:"generation,omitempty"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
}

func (m metadata) deleting() bool { return !m.DeletionTimestamp.IsZero() }

// A head is any object of which only the metadata matters.
type head struct {
	Metadata metadata `json:"metadata"`
}

type secret struct {
	Metadata metadata          `json:"metadata"`
	Data     map[string][]byte `json:"data"`
}

const (
	namespacesPath = "/api/v1/namespaces"
	allSecretsPath = "/api/v1/secrets"
)

func secretsPath(namespace string) string { return namespacesPath + "/" + namespace + "/secrets" }

// An edit is one operation of a JSON patch.
type edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func labelAt(key string) string { return "/metadata/labels/" + strings.ReplaceAll(key, "/", "~1") }
func noteAt(key string) string  { return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1") }

// An apiGroup is the path of one of Cluster API's groups, in the version that the server prefers.
type apiGroup string

func discover(ctx context.Context, api *kubernetes.API, name string) (apiGroup, error) {
	var group struct{ PreferredVersion struct{ GroupVersion string } }
	found, err := api.Get(ctx, "/apis/"+name, &group)
	if err == nil && !found {
		err = fmt.Errorf("the management cluster does not serve %s: install Cluster API there, or correct the site's kubeconfig", name)
	}
	return apiGroup("/apis/" + group.PreferredVersion.GroupVersion), err
}

// path returns that of a collection in one namespace or, without one, in all.
func (g apiGroup) path(namespace, plural string) string {
	if namespace == "" {
		return string(g) + "/" + plural
	}
	return string(g) + "/namespaces/" + namespace + "/" + plural
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}
