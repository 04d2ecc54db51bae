package capi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/manifests"
)

// dryRun has Helm render the chart, and the API server judge each object as if Helm applied it.
// Helm's own dry run of an upgrade sends no object, and so meets no webhook.
func (s session) dryRun(ctx context.Context, name string, spec releaseSpec, t *trial) error {
	if err := s.checkMayWrite(ctx, spec.namespace); err != nil {
		return err
	}
	objects, err := s.render(ctx, name, spec)
	if err != nil {
		return err
	}
	a := applier{kinds: kubeconfig.NewKinds(s.discovery, s.dynamic), namespace: spec.namespace, release: name}
	keeps, hasCluster := map[string]bool{}, false
	for _, object := range objects {
		hasCluster = hasCluster || object.Kind == kindCluster && object.Name == name
		live, next, err := a.apply(ctx, object)
		t.refusal = cmp.Or(t.refusal, spec.scaling.refusalOf(object, live, next))
		switch {
		case inadmissible(err):
			t.refusal = cmp.Or(t.refusal, fmt.Sprintf("the management cluster refuses %s %s, so change the plan: %s", object.Kind, object.Name, oneLine(err.Error())))
		case kubeconfig.Status(err) == http.StatusForbidden:
			return lack(oneLine(err.Error()))
		case err != nil:
			return fmt.Errorf("%s %s: %w", object.Kind, object.Name, s.explain(err))
		case live == nil:
		case object.Kind != kindCluster:
			keeps[object.Name] = reflect.DeepEqual(live.machines(), next.machines())
		case !reflect.DeepEqual(live.Spec.ClusterNetwork, next.Spec.ClusterNetwork):
			t.refusal = cmp.Or(t.refusal, fixedRanges)
		}
	}
	// Helm deletes what a chart no longer has, and with the Cluster go all Machines.
	if hasCluster {
		t.keeps = keeps
	}
	return nil
}

// fixedRanges refuses what Cluster API admits: it replaces no node, and those that it makes later do not fit the others.
const fixedRanges = "the pod range, service range and service domain cannot change under a live cluster: state those that it has in values.kubeNetwork"

// render returns the objects of the release, without its hooks.
func (s session) render(ctx context.Context, name string, spec releaseSpec) ([]manifests.Object, error) {
	args := []string{"template", "--disable-openapi-validation", "--no-hooks", "--values=-"}
	if spec.after > 0 {
		args = append(args, "--is-upgrade")
	}
	offline := call{namespace: spec.namespace, release: name, args: args, chart: &s.site.Chart, values: spec.values(), offline: true}
	// With the server at hand the chart's lookups work, as they will in the write.
	var output bytes.Buffer
	online := offline
	online.args, online.output, online.offline = append(slices.Clip(args), "--dry-run=server"), &output, false
	err := s.helm(ctx, online)
	if errors.As(err, new(lack)) {
		return nil, err
	}
	if err != nil {
		// Helm's error may quote a Secret that the chart has looked up, so only one of a run without the server is shown.
		return nil, cmp.Or(s.helm(ctx, offline), errFailsOnline)
	}
	// Helm may first tell of a chart that it has pulled.
	_, documents, _ := bytes.Cut(output.Bytes(), []byte("---\n"))
	objects, err := manifests.Parse(documents)
	if err != nil {
		return nil, errNoManifests
	}
	return objects, nil
}

const errorIsHidden = "the cause is not shown, as it may quote a Secret: run helm template --dry-run=server by hand"

var (
	errFailsOnline = errors.New("helm fails only with access to the management cluster, and " + errorIsHidden)
	errNoManifests = errors.New("the chart renders something that is no Kubernetes object, and " + errorIsHidden)
)

// checkMayWrite keeps a chart, which nobody may have reviewed yet, from running with a reader's login.
// It asks for the one right that every write needs: Helm stores each revision in a Secret.
func (s session) checkMayWrite(ctx context.Context, namespace string) error {
	review := unstructured.Unstructured{Object: doc{
		"apiVersion": accessReviews.GroupVersion().String(), "kind": "SelfSubjectAccessReview",
		"spec": doc{"resourceAttributes": doc{"namespace": namespace, "verb": "create", "resource": secrets.Resource}},
	}}
	answer, err := s.dynamic.Resource(accessReviews).Create(ctx, &review, metav1.CreateOptions{})
	if err != nil {
		return s.explain(err)
	}
	if allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed"); !allowed {
		return lack("the kubeconfig may not write in the namespace " + namespace)
	}
	return nil
}

var accessReviews = apiResource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"}

// lacksRight matches how the API server words a denial of the user, as against one of the object.
var lacksRight = regexp.MustCompile(`User ".*" cannot `)

// inadmissible reports whether a client's error is a verdict on the object, from its schema, a policy or a webhook.
func inadmissible(err error) bool {
	verdicts := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}
	return slices.Contains(verdicts, kubeconfig.Status(err)) && !lacksRight.MatchString(err.Error())
}

// An applier applies the objects of one release, in dry runs only.
type applier struct {
	kinds              kubeconfig.Kinds
	namespace, release string
}

// apply returns an object as it is and as it would be, if it is one that exists and decides about Machines.
// Both come from the server, in one API version, so that its defaults are no difference.
func (a applier) apply(ctx context.Context, object manifests.Object) (live, next *decider, err error) {
	var content unstructured.Unstructured
	if err := content.UnmarshalJSON(object.JSON); err != nil {
		return nil, nil, err
	}
	resource, err := a.kinds.Resource(ctx, content.GetAPIVersion(), content.GetKind(), cmp.Or(content.GetNamespace(), a.namespace))
	if err != nil {
		return nil, nil, err
	}
	content.SetLabels(with(content.GetLabels(), "app.kubernetes.io/managed-by", "Helm"))
	content.SetAnnotations(with(with(content.GetAnnotations(), annotationRelease, a.release), "meta.helm.sh/release-namespace", a.namespace))
	// Under Helm's name, a field that the chart no longer sets goes, as it will in the write.
	applied, err := resource.Apply(ctx, object.Name, &content, metav1.ApplyOptions{DryRun: []string{metav1.DryRunAll}, Force: true, FieldManager: "helm"})
	if apierrors.IsNotFound(err) {
		return nil, nil, nil // Its namespace is one that the chart has yet to make.
	}
	if err != nil || !decides(content.GroupVersionKind()) {
		return nil, nil, err
	}
	stored, err := resource.Get(ctx, object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	live, next = new(decider), new(decider)
	return live, next, cmp.Or(json.Unmarshal(mustJSON(stored), live), json.Unmarshal(mustJSON(applied), next))
}

func with(pairs map[string]string, key, value string) map[string]string {
	if pairs == nil {
		pairs = map[string]string{}
	}
	pairs[key] = value
	return pairs
}
