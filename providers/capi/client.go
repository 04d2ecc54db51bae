package capi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
)

// clients are client-go's, for the management cluster. Their errors go through explain.
type clients struct {
	conn *kubeconfig.Connection
	core typedcorev1.CoreV1Interface
	// metadata leaves the rest of each object, such as a Secret's data, on the server.
	metadata  metadata.Interface
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
}

func newClients(config *rest.Config) (*clients, error) {
	conn, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	c := &clients{conn: conn}
	var errs [4]error
	c.core, errs[0] = typedcorev1.NewForConfigAndClient(conn.Config, conn.HTTP)
	c.metadata, errs[1] = metadata.NewForConfigAndClient(conn.Config, conn.HTTP)
	c.dynamic, errs[2] = dynamic.NewForConfigAndClient(conn.Config, conn.HTTP)
	c.discovery, errs[3] = discovery.NewDiscoveryClientForConfigAndClient(conn.Config, conn.HTTP)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	c.discovery.UseLegacyDiscovery = true // The newer form also lists every resource.
	return c, nil
}

// explain says what a client's error means. The result no longer tells its HTTP status.
func (c *clients) explain(err error) error {
	if err == nil {
		return nil
	}
	text, outage := c.conn.Diagnose(err, time.Now())
	if outage && kubeconfig.Status(err) != 0 {
		text = kubeconfig.Brief(err)
	}
	return errors.New(text)
}

// rejected reports whether a client's error shows that the write had no effect.
func rejected(err error) bool { return kubeconfig.Status(err)/100 == 4 }

type apiResource = kubeschema.GroupVersionResource

var (
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
)

// capiResources are Cluster API's, in the versions that the server prefers.
type capiResources struct{ clusters, machines, deployments, controlPlanes apiResource }

func (c *clients) discover(ctx context.Context) (capiResources, error) {
	served, err := c.discovery.ServerGroupsWithContext(ctx)
	if err != nil {
		return capiResources{}, c.explain(err)
	}
	core, controlPlane := kubeschema.GroupVersion{Group: "cluster.x-k8s.io"}, kubeschema.GroupVersion{Group: "controlplane.cluster.x-k8s.io"}
	for _, wanted := range []*kubeschema.GroupVersion{&core, &controlPlane} {
		i := slices.IndexFunc(served.Groups, func(g metav1.APIGroup) bool { return g.Name == wanted.Group })
		if i < 0 {
			return capiResources{}, fmt.Errorf("the management cluster does not serve %s: install Cluster API there, or correct the site's kubeconfig", wanted.Group)
		}
		wanted.Version = served.Groups[i].PreferredVersion.Version
	}
	return capiResources{
		clusters: core.WithResource("clusters"), machines: core.WithResource("machines"),
		deployments: core.WithResource("machinedeployments"), controlPlanes: controlPlane.WithResource("kubeadmcontrolplanes"),
	}, nil
}

func (c *clients) listingError(resource apiResource, err error) error {
	return fmt.Errorf("listing %s: %w", resource.GroupResource(), c.explain(err))
}

// listMetadata lists one namespace or, without one, all. It also returns the time by the server's clock.
func (c *clients) listMetadata(ctx context.Context, resource apiResource, namespace, selector string) ([]metav1.ObjectMeta, time.Time, error) {
	list := c.metadata.Resource(resource).Namespace(namespace).List
	items, now, err := kubeconfig.List[metav1.PartialObjectMetadata](ctx, list, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, now, c.listingError(resource, err)
	}
	all := make([]metav1.ObjectMeta, len(items))
	for i, item := range items {
		item.ManagedFields = nil
		all[i] = item.ObjectMeta
	}
	return all, now, nil
}

// listAs reads all objects of one of Cluster API's resources into a type that has the fields that matter.
func listAs[T any](ctx context.Context, c *clients, resource apiResource) ([]T, error) {
	var all []T
	// Unstructured objects take much memory, so each page is converted as it comes.
	convert := func(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		page, err := c.dynamic.Resource(resource).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			item.SetManagedFields(nil)
			var object T
			if err := json.Unmarshal(mustJSON(item.Object), &object); err != nil {
				return nil, err
			}
			all = append(all, object)
		}
		page.Items = nil
		return page, nil
	}
	if _, _, err := kubeconfig.List[unstructured.Unstructured](ctx, convert, metav1.ListOptions{}); err != nil {
		return nil, c.listingError(resource, err)
	}
	return all, nil
}

// find reads one object's metadata.
func (c *clients) find(ctx context.Context, resource apiResource, namespace, name string) (object metav1.ObjectMeta, found bool, err error) {
	answer, err := c.metadata.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return object, false, nil
	}
	if err != nil {
		return object, false, c.explain(err)
	}
	return answer.ObjectMeta, true, nil
}

// findSecret returns nil if there is none.
func (c *clients) findSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret, err := c.core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.explain(err)
	}
	return secret, nil
}

// remove deletes the object with a UID. That it is gone, or has a successor, is no error.
func (c *clients) remove(ctx context.Context, resource apiResource, object metav1.ObjectMeta) error {
	options := metav1.NewPreconditionDeleteOptions(string(object.UID))
	err := c.metadata.Resource(resource).Namespace(object.Namespace).Delete(ctx, object.Name, *options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return c.explain(err)
}

// A patchOp is one operation of a JSON patch.
type patchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func labelPath(key string) string { return "/metadata/labels/" + strings.ReplaceAll(key, "/", "~1") }

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

func (c *clients) patchNamespace(ctx context.Context, name string, patch []patchOp) (*corev1.Namespace, error) {
	return c.core.Namespaces().Patch(ctx, name, types.JSONPatchType, mustJSON(patch), metav1.PatchOptions{})
}

// patchSecret fails unless the Secret is still in the version that was read.
func (c *clients) patchSecret(ctx context.Context, read metav1.ObjectMeta, patch ...patchOp) (*corev1.Secret, error) {
	patch = append([]patchOp{{"test", "/metadata/resourceVersion", read.ResourceVersion}}, patch...)
	return c.core.Secrets(read.Namespace).Patch(ctx, read.Name, types.JSONPatchType, mustJSON(patch), metav1.PatchOptions{})
}
