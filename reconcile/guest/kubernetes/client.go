package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcertificatesv1 "k8s.io/client-go/kubernetes/typed/certificates/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedpolicyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	typedstoragev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
)

// A client has client-go's clients for one API server. A whole Clientset would link the methods
// of every API group, which adds megabytes to the binary.
type client struct {
	api          *kubeconfig.Connection
	core         *typedcorev1.CoreV1Client
	apps         *typedappsv1.AppsV1Client
	certificates *typedcertificatesv1.CertificatesV1Client
	policy       *typedpolicyv1.PolicyV1Client
	storage      *typedstoragev1.StorageV1Client
	discovery    *discovery.DiscoveryClient
	dynamic      *dynamic.DynamicClient
}

func newClient(config *rest.Config) (*client, error) {
	api, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	// Without a content type the typed clients speak protobuf, which makes long lists cheap.
	config = rest.CopyConfig(api.Config)
	config.ContentType = ""
	c := &client{api: api}
	var errs [7]error
	c.core, errs[0] = typedcorev1.NewForConfigAndClient(config, api.HTTP)
	c.apps, errs[1] = typedappsv1.NewForConfigAndClient(config, api.HTTP)
	c.certificates, errs[2] = typedcertificatesv1.NewForConfigAndClient(config, api.HTTP)
	c.policy, errs[3] = typedpolicyv1.NewForConfigAndClient(config, api.HTTP)
	c.storage, errs[4] = typedstoragev1.NewForConfigAndClient(config, api.HTTP)
	c.discovery, errs[5] = discovery.NewDiscoveryClientForConfigAndClient(config, api.HTTP)
	c.dynamic, errs[6] = dynamic.NewForConfigAndClient(config, api.HTTP)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return c, nil
}

// listNodes returns all Nodes and the time by the server's clock. It drops their two largest
// fields page by page, as planctl reads neither.
func (c *client) listNodes(ctx context.Context) ([]corev1.Node, time.Time, error) {
	return kubeconfig.List[corev1.Node](ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
		page, err := c.core.Nodes().List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			page.Items[i].ManagedFields = nil
			page.Items[i].Status.Images = nil
		}
		return page, nil
	}, metav1.ListOptions{})
}

// onlyUID makes a deletion spare any successor of the same name.
func onlyUID(uid string) metav1.DeleteOptions { return *metav1.NewPreconditionDeleteOptions(uid) }

// ignoreGone drops the error of a deletion whose object is gone, or has a successor.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// patchFor returns the strategic merge patch that makes an edit to this very version of an
// object. An update would drop the fields that are newer than client-go's types.
func patchFor[T metav1.Object](object T, edit func(T)) ([]byte, error) {
	version := object.GetResourceVersion()
	object.SetResourceVersion("") // So the patch has it, as a precondition.
	before, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	object.SetResourceVersion(version)
	edit(object)
	after, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergePatch(before, after, object)
}

// A briefError has the short text of the failed request within it: no URL, and no proxy's page.
type briefError struct {
	error
	request error
}

func (e briefError) Error() string {
	return strings.Replace(e.error.Error(), e.request.Error(), kubeconfig.Brief(e.request), 1)
}

func (e briefError) Unwrap() error { return e.error }

// brief is for each error that leaves the package.
func brief(err error) error {
	if _, done := errors.AsType[briefError](err); done {
		return err
	}
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		return briefError{err, unanswered}
	}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return briefError{err, answer}
	}
	return err
}
