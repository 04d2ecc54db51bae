package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// Glance creates an image with a chosen ID at most once, even after that image has been
// deleted. Each copy of a record names the ID of its successor, so whoever creates that
// image has swapped the record, and everyone else gets a 409.

func (p *provider) SwapRecord(ctx context.Context, old *providers.StoredRecord, next providers.Record) (providers.StoredRecord, error) {
	data, err := next.Encode()
	if err != nil {
		return providers.StoredRecord{}, err
	}
	image := recordImage{
		Name:  recordName(next.Fleet, next.Cluster),
		Fleet: next.Fleet, Cluster: next.Cluster, Generation: "1", Next: uuid.NewString(), Record: string(data),
	}
	if old == nil {
		return p.firstRecord(ctx, image)
	}
	id, successor := imagesOf(*old)
	if successor == "" {
		return providers.StoredRecord{}, api.Refusal("the record of %s cannot be read, so it is not replaced", next.Cluster)
	}
	// A record that was deleted has no successor, and must not get one.
	current, found, err := p.findRecord(ctx, id)
	if err != nil {
		return providers.StoredRecord{}, err
	}
	if !found {
		return providers.StoredRecord{}, providers.ErrConflict
	}
	image.ID, image.Generation = successor, strconv.Itoa(current.generation()+1)
	stored, err := p.createRecord(ctx, image)
	if err == nil {
		// The swap stands if this fails: the old copy is then observed, and deleted like any leftover.
		_, _ = p.client.Delete(ctx, api.Glance.At("images", id))
	}
	return stored, err
}

// firstRecord tries the IDs that every writer would, in the same order. Each earlier incarnation
// of the cluster has used one up.
func (p *provider) firstRecord(ctx context.Context, image recordImage) (providers.StoredRecord, error) {
	session, err := p.client.Session(ctx)
	if err != nil {
		return providers.StoredRecord{}, err
	}
	for incarnation := 0; ; incarnation++ {
		listed, err := listRecords(ctx, p.client, image.Fleet, image.Cluster)
		if err != nil {
			return providers.StoredRecord{}, err
		}
		if len(listed.recordCopies) > 0 {
			return providers.StoredRecord{}, providers.ErrConflict
		}
		image.ID = firstRecordID(session.Project, image.Fleet, image.Cluster, incarnation)
		if stored, err := p.createRecord(ctx, image); !errors.Is(err, errIDUsedUp) {
			return stored, err
		}
	}
}

// firstRecordID is part of the stored format: all releases must agree on it.
func firstRecordID(project, fleet, cluster string, incarnation int) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "planctl:record/%s/%s/%s/%d", project, fleet, cluster, incarnation)).String()
}

// errIDUsedUp is the conflict with an image that has since been deleted.
var errIDUsedUp = fmt.Errorf("%w", providers.ErrConflict)

// createRecord creates a copy or returns ErrConflict. Its ID makes the request safe to repeat,
// and its random successor tells our image from a rival's when a reply was lost.
func (p *provider) createRecord(ctx context.Context, image recordImage) (providers.StoredRecord, error) {
	const tries = 3
	var unknown error
	for range tries {
		created, err := api.Create[recordCopy](ctx, p.client, api.Glance.At("images"), "", image.createOptions().ToImageCreateMap)
		if err == nil {
			return created.stored(), nil
		}
		taken := api.Status(err) == http.StatusConflict
		if !taken && errors.Is(err, providers.ErrRefused) {
			if unknown != nil {
				break
			}
			return providers.StoredRecord{}, fmt.Errorf("writing the record: %w", err)
		}
		unknown = err
		current, found, err := p.findRecord(ctx, image.ID)
		switch {
		case err != nil:
			return providers.StoredRecord{}, fmt.Errorf("the record may have been written: %s", err.Error())
		case found && current.Next == image.Next:
			return current.stored(), nil
		case found:
			return providers.StoredRecord{}, providers.ErrConflict
		case taken:
			return providers.StoredRecord{}, errIDUsedUp
		}
	}
	return providers.StoredRecord{}, fmt.Errorf("writing the record: %w", unknown)
}

func (p *provider) findRecord(ctx context.Context, id string) (recordCopy, bool, error) {
	r, found, err := api.Find[recordCopy](ctx, p.client, api.Glance.At("images", id), "")
	if err != nil {
		return r, false, fmt.Errorf("reading the record: %w", err)
	}
	return r, found && !r.deleting(), nil
}

// DeleteRecord deletes the newest copy last, so that a kill never brings an older one back.
func (p *provider) DeleteRecord(ctx context.Context, record providers.StoredRecord) error {
	id, _ := imagesOf(record)
	if id == "" {
		return api.Refusal("the record of %s cannot be read, so it is not deleted", record.Cluster)
	}
	listed, err := listRecords(ctx, p.client, record.Fleet, record.Cluster)
	if err != nil {
		return err
	}
	ids := []string{id}
	if copies := listed.recordCopies[record.Cluster]; len(copies) > 0 {
		if copies[0].ID != id {
			return providers.ErrConflict
		}
		for _, older := range copies[1:] {
			ids = append(ids, older.ID)
		}
	}
	for _, id := range slices.Backward(ids) {
		if _, err := p.client.Delete(ctx, api.Glance.At("images", id)); err != nil {
			return fmt.Errorf("deleting the record: %w", err)
		}
	}
	return nil
}
