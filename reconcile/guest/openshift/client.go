package openshift

import (
	"context"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func (c *client) readOperator(ctx context.Context) (operator etcdOperator, err error) {
	object, err := c.dynamic.Resource(operatorResource).Get(ctx, operatorName, metav1.GetOptions{})
	if err != nil {
		return operator, err
	}
	content, err := object.MarshalJSON()
	if err != nil {
		return operator, err
	}
	err = json.Unmarshal(content, &operator)
	return operator, err
}
