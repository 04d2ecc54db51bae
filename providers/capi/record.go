package capi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest/kubernetes"
)

// A cluster's record is its namespace, which so comes first and goes last. Its token is
// NAME/UID/GENERATION, as the resourceVersion also moves when a controller labels it.
const (
	noteRecord     = "planctl/record"
	noteGeneration = "planctl/generation"
	noteWritten    = "planctl/written"
)

func recordOf(namespace metadata) providers.StoredRecord {
	notes := namespace.Annotations
	stored := providers.StoredRecord{Token: namespace.Name + "/" + namespace.UID + "/" + notes[noteGeneration]}
	stored.Record, stored.Unreadable = providers.DecodeRecord([]byte(notes[noteRecord]))
	stored.Fleet, stored.Cluster = namespace.Labels[labelFleet], namespace.Labels[labelCluster]
	// Without these two, a lease has to be watched for a whole term.
	stored.Generation, _ = strconv.Atoi(notes[noteGeneration])
	stored.Written, _ = time.Parse(time.RFC3339, notes[noteWritten])
	return stored
}

// unchanged returns a record's namespace, and the edits that fail unless it still has this copy.
func unchanged(record providers.StoredRecord) (namespace metadata, tests []edit) {
	parts := strings.SplitN(record.Token, "/", 3)
	return metadata{Name: parts[0], UID: parts[1]}, []edit{{"test", "/metadata/uid", parts[1]}, {"test", noteAt(noteGeneration), parts[2]}}
}

func (p *provider) SwapRecord(ctx context.Context, old *providers.StoredRecord, next providers.Record) (providers.StoredRecord, error) {
	s := p.session()
	text, err := next.Encode()
	if err != nil {
		return providers.StoredRecord{}, err
	}
	notes := map[string]string{noteRecord: string(text), noteGeneration: "1", noteWritten: time.Now().Add(s.skew).UTC().Format(time.RFC3339)}
	for id, user := range s.cluster(next.Cluster).issued() {
		// What only the Secret or the old record knows must outlast both.
		notes[noteIssued+id] = cmp.Or(user, unknownUser)
	}
	namespace := metadata{Name: p.site.Namespace(next.Cluster)}
	var stored head
	if old == nil {
		namespace.Labels, namespace.Annotations = map[string]string{labelFleet: next.Fleet, labelCluster: next.Cluster, labelProject: s.projectMark()}, notes
		err = s.api.Write(ctx, http.MethodPost, namespacesPath, head{namespace}, &stored)
	} else {
		var edits []edit
		namespace, edits = unchanged(*old)
		notes[noteGeneration] = strconv.Itoa(old.Generation + 1)
		for key, value := range notes {
			edits = append(edits, edit{"add", noteAt(key), value})
		}
		err = s.api.Write(ctx, http.MethodPatch, namespacesPath+"/"+namespace.Name, edits, &stored)
	}
	if err == nil {
		return recordOf(stored.Metadata), nil
	}

	found, unknown := s.api.Get(ctx, namespacesPath+"/"+namespace.Name, &stored)
	now := recordOf(stored.Metadata)
	switch have := stored.Metadata.Annotations; {
	case unknown != nil, !found && old == nil, found && old != nil && now.Token == old.Token:
	case old == nil && stored.Metadata.deleting():
		err = fmt.Errorf("the namespace %s is still being deleted", namespace.Name)
	case kubernetes.Status(err)/100 != 4 && have[noteRecord] == notes[noteRecord] && have[noteGeneration] == notes[noteGeneration]:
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
	namespace, edits := unchanged(record)
	var releases, clusters []head
	if err := into(ctx, s.api, kubernetes.Query{Path: secretsPath(namespace.Name), Labels: "owner=helm", MetadataOnly: true}, &releases)(); err != nil {
		return err
	}
	if err := into(ctx, s.api, kubernetes.Query{Path: s.core.path(namespace.Name, "clusters"), MetadataOnly: true}, &clusters)(); err != nil {
		return err
	}
	if len(releases)+len(clusters) == 0 {
		return s.api.Remove(ctx, namespacesPath+"/"+namespace.Name, namespace.UID)
	}
	for _, path := range []string{labelAt(labelFleet), labelAt(labelCluster), labelAt(labelProject), noteAt(noteRecord), noteAt(noteGeneration), noteAt(noteWritten)} {
		edits = append(edits, edit{Op: "remove", Path: path})
	}
	return s.api.Write(ctx, http.MethodPatch, namespacesPath+"/"+namespace.Name, edits, nil)
}
