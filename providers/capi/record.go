package capi

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/providers"
)

// A cluster's record is its namespace, which so comes first and goes last. Its token is
// NAME/UID/GENERATION, as the resourceVersion also moves when a controller labels it.
const (
	annotationRecord     = "planctl/record"
	annotationGeneration = "planctl/generation"
	annotationWritten    = "planctl/written"
)

func recordOf(namespace metav1.ObjectMeta) providers.StoredRecord {
	annotations := namespace.Annotations
	stored := providers.StoredRecord{Token: namespace.Name + "/" + string(namespace.UID) + "/" + annotations[annotationGeneration]}
	stored.Record, stored.Unreadable = providers.DecodeRecord([]byte(annotations[annotationRecord]))
	stored.Fleet, stored.Cluster = namespace.Labels[labelFleet], namespace.Labels[labelCluster]
	// Without these two, a lease has to be watched for a whole term.
	stored.Generation, _ = strconv.Atoi(annotations[annotationGeneration])
	stored.Written, _ = time.Parse(time.RFC3339, annotations[annotationWritten])
	return stored
}

// unchanged returns a record's namespace, and a patch that fails unless it still has this copy.
// A deleted namespace can still be written to, while Kubernetes empties it.
func unchanged(record providers.StoredRecord) (namespace metav1.ObjectMeta, tests []patchOp) {
	parts := strings.SplitN(record.Token, "/", 3)
	tests = []patchOp{
		{"test", "/metadata/uid", parts[1]},
		{"test", annotationPath(annotationGeneration), parts[2]},
		{"test", "/status/phase", corev1.NamespaceActive},
	}
	return metav1.ObjectMeta{Name: parts[0], UID: types.UID(parts[1])}, tests
}

func (p *provider) ReadRecord(ctx context.Context, fleet, cluster string) (*providers.StoredRecord, error) {
	s := p.session()
	namespace, found, err := s.find(ctx, namespaces, "", p.site.Namespace(cluster))
	record := recordOf(namespace)
	if err != nil || !found || deleting(namespace) || record.Fleet != fleet || record.Cluster != cluster {
		return nil, s.explain(err)
	}
	return &record, nil
}

func (p *provider) SwapRecord(ctx context.Context, old *providers.StoredRecord, next providers.Record) (providers.StoredRecord, error) {
	s := p.session()
	text, err := next.Encode()
	if err != nil {
		return providers.StoredRecord{}, err
	}
	annotations := map[string]string{annotationRecord: string(text), annotationGeneration: "1", annotationWritten: time.Now().Add(s.skew).UTC().Format(time.RFC3339)}
	for id, user := range s.cluster(next.Cluster).issued() {
		// What only the Secret or the old record knows must outlast both.
		annotations[annotationIssued+id] = cmp.Or(user, unknownUser)
	}
	namespace := metav1.ObjectMeta{Name: p.site.Namespace(next.Cluster)}
	var written *corev1.Namespace
	if old == nil {
		namespace.Labels = map[string]string{labelFleet: next.Fleet, labelCluster: next.Cluster, labelProject: s.projectMark()}
		namespace.Annotations = annotations
		written, err = s.core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: namespace}, metav1.CreateOptions{})
	} else {
		var patch []patchOp
		namespace, patch = unchanged(*old)
		annotations[annotationGeneration] = strconv.Itoa(old.Generation + 1)
		for key, value := range annotations {
			patch = append(patch, patchOp{"add", annotationPath(key), value})
		}
		written, err = s.patchNamespace(ctx, namespace.Name, patch)
	}
	if err == nil {
		return recordOf(written.ObjectMeta), nil
	}

	stored, found, unknown := s.find(ctx, namespaces, "", namespace.Name)
	now := recordOf(stored)
	switch have := stored.Annotations; {
	case old != nil && deleting(stored):
		err = providers.ErrConflict
	case unknown != nil, !found && old == nil, found && old != nil && now.Token == old.Token:
		err = s.explain(err)
	case old == nil && deleting(stored):
		err = fmt.Errorf("the namespace %s is still being deleted", namespace.Name)
	case !rejected(err) && have[annotationRecord] == annotations[annotationRecord] && have[annotationGeneration] == annotations[annotationGeneration]:
		return now, nil // Only the reply was lost.
	default:
		err = providers.ErrConflict
	}
	return providers.StoredRecord{}, err
}

// DeleteRecord deletes the namespace, and with it what the chart leaves behind. One in which
// somebody else has a release or a Cluster only loses its mark.
func (p *provider) DeleteRecord(ctx context.Context, record providers.StoredRecord) error {
	s := p.session()
	namespace, patch := unchanged(record)
	releases, _, err := s.listMetadata(ctx, secrets, namespace.Name, "owner=helm")
	if err != nil {
		return err
	}
	clusters, _, err := s.listMetadata(ctx, s.resources.clusters, namespace.Name, "")
	if err != nil {
		return err
	}
	if len(releases)+len(clusters) == 0 {
		return s.remove(ctx, namespaces, namespace)
	}
	for _, label := range []string{labelFleet, labelCluster, labelProject} {
		patch = append(patch, patchOp{Op: "remove", Path: labelPath(label)})
	}
	for _, annotation := range []string{annotationRecord, annotationGeneration, annotationWritten} {
		patch = append(patch, patchOp{Op: "remove", Path: annotationPath(annotation)})
	}
	_, err = s.patchNamespace(ctx, namespace.Name, patch)
	return s.explain(err)
}
