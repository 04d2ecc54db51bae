package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A recordImage is one copy of a record: a hidden Glance image without data.
// Every later format must keep the fleet, the cluster and the generation.
type recordImage struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	Fleet      string `json:"planctl_fleet"`
	Cluster    string `json:"planctl_cluster"`
	Generation string `json:"planctl_generation"`
	// Next is the ID that the copy's successor must have.
	Next   string `json:"planctl_next"`
	Record string `json:"planctl_record"`
}

func (r recordImage) createOptions() images.CreateOpts {
	return images.CreateOpts{
		ID: r.ID, Name: r.Name, Visibility: new(images.ImageVisibilityPrivate), Hidden: new(true),
		Properties: map[string]string{
			"planctl_fleet": r.Fleet, "planctl_cluster": r.Cluster, "planctl_generation": r.Generation,
			"planctl_next": r.Next, "planctl_record": r.Record,
		},
	}
}

// A recordCopy is a recordImage with what Glance adds.
type recordCopy struct {
	recordImage
	Status    string   `json:"status"`
	Owner     string   `json:"owner"`
	CreatedAt api.Time `json:"created_at"`
}

// A hiddenImage is a copy of a record, a cluster's keys, or neither.
type hiddenImage struct {
	recordCopy
	keysImage
}

// recordListing has the keys too, which so cost no request.
type recordListing struct {
	recordCopies
	keys []hiddenImage
}

// recordCopies holds the copies of each cluster's record, newest first.
type recordCopies map[string][]recordCopy

func recordName(fleet, cluster string) string { return "planctl-record." + fleet + "." + cluster }

func (r recordCopy) generation() int {
	n, _ := strconv.Atoi(r.Generation)
	return n
}

// deleting is true for the short time in which an image that is being deleted shows without its properties.
func (r recordCopy) deleting() bool { return r.Status == "deleted" || r.Status == "pending_delete" }

func (r recordCopy) stored() providers.StoredRecord {
	record, err := providers.DecodeRecord([]byte(r.Record))
	if err == nil && (r.generation() < 1 || !isUUID(r.Next) || record.Fleet != r.Fleet || record.Cluster != r.Cluster) {
		err = fmt.Errorf("the record is damaged: the properties of image %s do not agree", r.ID)
	}
	if err != nil {
		return unreadableRecord(r.Fleet, r.Cluster, err)
	}
	return providers.StoredRecord{Record: record, Generation: r.generation(), Token: r.ID + " " + r.Next, Written: r.CreatedAt.Time}
}

func unreadableRecord(fleet, cluster string, why error) providers.StoredRecord {
	return providers.StoredRecord{Record: providers.Record{Fleet: fleet, Cluster: cluster}, Unreadable: why}
}

// imagesOf returns the ID of a stored record's image, and that of its successor.
func imagesOf(record providers.StoredRecord) (id, next string) {
	id, next, _ = strings.Cut(record.Token, " ")
	return id, next
}

// listRecords returns the copies of a fleet's records and the project's keys, or with a cluster only the copies of its record.
func listRecords(ctx context.Context, c *api.Client, fleet, cluster string) (recordListing, error) {
	session, err := c.Session(ctx)
	if err != nil {
		return recordListing{}, err
	}
	at := api.Glance.At("images").With("os_hidden", "true").With("owner", session.Project).With("limit", largestPage)
	if cluster != "" {
		at = at.With("planctl_fleet", fleet).With("planctl_cluster", cluster)
	}
	const tries = 5
	for try := 1; ; try++ {
		listed, err := api.List[hiddenImage](ctx, c, at, "images")
		if err != nil {
			return recordListing{}, err
		}
		copies := recordCopies{}
		var keys []hiddenImage
		for _, r := range listed {
			switch {
			case r.deleting() || r.Owner != session.Project:
			case r.holdsKeys():
				keys = append(keys, r)
			case r.Fleet == fleet && cmp.Or(cluster, r.Cluster) == r.Cluster:
				copies[r.Cluster] = append(copies[r.Cluster], r.recordCopy)
			}
		}
		// A copy that is being deleted may have a successor which the listing came too early for.
		overtaken := slices.ContainsFunc(listed, func(r hiddenImage) bool {
			cluster, ours := strings.CutPrefix(r.Name, recordName(fleet, ""))
			return ours && r.deleting() && len(copies[cluster]) == 0
		})
		if overtaken && try < tries {
			continue
		}
		for _, list := range copies {
			slices.SortFunc(list, func(a, b recordCopy) int { return cmp.Compare(b.generation(), a.generation()) })
		}
		return recordListing{copies, keys}, nil
	}
}

// newest returns the record of a cluster that has copies.
func (l recordCopies) newest(cluster string) providers.StoredRecord {
	copies := l[cluster]
	first := copies[0]
	if len(copies) > 1 && copies[1].generation() == first.generation() {
		return unreadableRecord(first.Fleet, cluster,
			fmt.Errorf("the cluster has two records, the images %s: delete the wrong one", shortList([]string{first.ID, copies[1].ID})))
	}
	if slices.ContainsFunc(copies, func(r recordCopy) bool { return r.generation() < 1 }) {
		return unreadableRecord(first.Fleet, cluster, errors.New("the record is damaged: a copy has no generation"))
	}
	return first.stored()
}

func (p *provider) ReadRecord(ctx context.Context, fleet, cluster string) (*providers.StoredRecord, error) {
	listed, err := listRecords(ctx, p.client, fleet, cluster)
	if err != nil || len(listed.recordCopies[cluster]) == 0 {
		return nil, err
	}
	return new(listed.newest(cluster)), nil
}

// storedRecords holds the record of each cluster that has one.
type storedRecords map[string]providers.StoredRecord

func (l recordCopies) stored() storedRecords {
	records := make(storedRecords, len(l))
	for cluster := range l {
		records[cluster] = l.newest(cluster)
	}
	return records
}

// callFor reports whether any cluster has had a kind.
func (r storedRecords) callFor(kind providers.Kind) bool {
	for _, record := range r {
		if slices.Contains(record.Kinds, kind) {
			return true
		}
	}
	return false
}

// records returns each cluster's record. It is unreadable if any of the cluster's marks is.
func (obs *observer) records() []providers.StoredRecord {
	records := maps.Clone(obs.stored)
	for cluster, why := range obs.unreadable {
		records[cluster] = unreadableRecord(obs.fleet, cluster, why)
	}
	return slices.SortedFunc(maps.Values(records), func(a, b providers.StoredRecord) int { return cmp.Compare(a.Cluster, b.Cluster) })
}

type staleRecordKind struct{}

func (staleRecordKind) name() providers.Kind           { return providers.KindStaleRecord }
func (staleRecordKind) usedBy(*schema.Cluster) bool    { return true }
func (staleRecordKind) url(o providers.Object) api.URL { return api.Glance.At("images", o.ID) }

func (staleRecordKind) list(ctx context.Context, obs *observer) (listing, error) {
	return listRecords(ctx, obs.client, obs.fleet, "")
}

func (staleRecordKind) create(context.Context, *api.Client, providers.Resource, providers.Needs) (providers.Object, error) {
	return providers.Object{}, api.Refusal("a stale record cannot be created")
}

func (l recordCopies) objects(inv *inventory) (all []observed) {
	for cluster, copies := range l {
		if len(copies) == 1 || l.newest(cluster).Unreadable != nil {
			continue
		}
		for _, r := range copies[1:] {
			all = append(all, observed{Object: providers.Object{
				Key: providers.Key{Kind: providers.KindStaleRecord, Name: cluster + "-" + r.Generation}, ID: r.ID,
				Mark: providers.Mark{Fleet: inv.fleet, Cluster: cluster}, Phase: providers.Ready, Created: r.CreatedAt.Time,
			}})
		}
	}
	return all
}

// expand asks for none, so that all are deleted.
func (recordCopies) expand(*expansion) {}
