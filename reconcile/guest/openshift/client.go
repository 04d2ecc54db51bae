package openshift

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	etcdNamespace = "openshift-etcd"
	operatorName  = "cluster"
)

var operatorResource = kubeschema.GroupVersionResource{Group: "operator.openshift.io", Version: "v1", Resource: "etcds"}

// A client has those of client-go that OpenShift's objects need.
type client struct {
	api      *kubeconfig.Connection
	core     typedcorev1.CoreV1Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

// A session is one cluster's API, and what is known of its VMs.
type session struct {
	*client
	view planner.View
}

// newClient is cheap, as all clients share the connection.
func newClient(api *kubeconfig.Connection) (*client, error) {
	core, coreErr := typedcorev1.NewForConfigAndClient(api.Config, api.HTTP)
	objects, objectsErr := dynamic.NewForConfigAndClient(api.Config, api.HTTP)
	heads, headsErr := metadata.NewForConfigAndClient(api.Config, api.HTTP)
	return &client{api: api, core: core, dynamic: objects, metadata: heads}, errors.Join(coreErr, objectsErr, headsErr)
}

// An etcdOperator is the object etcd/cluster, with only the fields that planctl reads.
type etcdOperator struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ UnsupportedConfigOverrides map[string]json.RawMessage }
	Status   struct {
		Conditions              []metav1.Condition
		LatestAvailableRevision int
		NodeStatuses            []struct {
			NodeName        string
			CurrentRevision int
		}
	}
}

func (c *client) readOperator(ctx context.Context) (etcdOperator, error) {
	return read[etcdOperator](ctx, c, operatorResource, operatorName)
}

// read returns those fields of an object that T has.
func read[T any](ctx context.Context, c *client, resource kubeschema.GroupVersionResource, name string) (object T, err error) {
	whole, err := c.dynamic.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return object, err
	}
	return narrow[T](whole)
}

// readAll does the same for all of a resource, and tells the time by the server's clock if that gives it.
func readAll[T any](ctx context.Context, c *client, resource kubeschema.GroupVersionResource) ([]T, time.Time, error) {
	items, now, err := kubeconfig.List[unstructured.Unstructured](ctx, c.dynamic.Resource(resource).List, metav1.ListOptions{})
	objects := make([]T, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		objects[i], err = narrow[T](&items[i])
	}
	return objects, now, err
}

func narrow[T any](whole *unstructured.Unstructured) (object T, err error) {
	content, err := whole.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(content, &object)
	}
	return object, err
}
