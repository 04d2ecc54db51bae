package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// largestPage is the most that Glance, Nova and Cinder return at once, unless configured otherwise.
const largestPage = "1000"

type image struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	MinDisk     int      `json:"min_disk"`
	MinRAM      int      `json:"min_ram"`
	Size        int64    `json:"size"`
	VirtualSize int64    `json:"virtual_size"`
	KubeVersion string   `json:"kube_version"`
	UpdatedAt   api.Time `json:"updated_at"`
	imageFacts
}

func (i image) id() string    { return i.ID }
func (i image) label() string { return i.Name }

// diskGiB returns the smallest disk that holds the image.
func (i image) diskGiB() int {
	const gib = 1 << 30
	return max(i.MinDisk, int((max(i.Size, i.VirtualSize)+gib-1)/gib))
}

// An imageCatalog holds the images that plans name. If one was not found, it also has a
// page of others to suggest.
type imageCatalog table[image]

// listImages looks up the images that the plans name, as a public cloud has thousands more.
func (obs *observer) listImages(ctx context.Context) error {
	wanted := map[string]bool{}
	for _, cluster := range obs.plans {
		for _, set := range cluster.Sets {
			wanted[set.Machine.Image] = true
		}
	}
	names := slices.Sorted(maps.Keys(wanted))
	obs.images = imageCatalog{}
	for _, at := range imageQueries(names) {
		found, err := listTable[image](ctx, obs.client, at.With("limit", largestPage), "images")
		if err != nil {
			return err
		}
		maps.Copy(obs.images, found)
	}
	suggest := false
	for _, name := range names {
		if len(obs.images.matches(name)) == 0 && isUUID(name) {
			// Hidden and community images are not listed, but can be booted by ID.
			i, found, err := api.Find[image](ctx, obs.client, api.Glance.At("images", name), "")
			if err != nil {
				return fmt.Errorf("reading image %s: %w", name, err)
			}
			if found {
				obs.images[i.ID] = i
			}
		}
		suggest = suggest || len(obs.images.matches(name)) == 0
	}
	if !suggest {
		return nil
	}
	var page struct{ Images []image }
	if err := obs.client.Get(ctx, api.Glance.At("images").With("limit", "100"), &page); err != nil {
		return fmt.Errorf("listing images: %w", err)
	}
	for _, i := range page.Images {
		obs.images[i.ID] = i
	}
	return nil
}

func isUUID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }

// imageQueries returns the few listings that find all the names and IDs.
func imageQueries(wanted []string) (queries []api.URL) {
	const perQuery = 50 // keeps the URL short enough for any proxy
	at := api.Glance.At("images")
	lists := map[string][]string{}
	for _, name := range wanted {
		switch {
		case isUUID(name):
			lists["id"] = append(lists["id"], strings.ToLower(name))
		case strings.ContainsAny(name, `"\`): // Glance's lists have no escape for these
			queries = append(queries, at.With("name", "eq:"+name))
		default:
			lists["name"] = append(lists["name"], `"`+name+`"`)
		}
	}
	for field, list := range lists {
		for chunk := range slices.Chunk(list, perQuery) {
			queries = append(queries, at.With(field, "in:"+strings.Join(chunk, ",")))
		}
	}
	return queries
}

func (c imageCatalog) matches(name string) (found []image) {
	for _, i := range c {
		if i.Name == name || strings.EqualFold(i.ID, name) {
			found = append(found, i)
		}
	}
	return found
}

// named returns the image that a plan names, or a sentence for a Fault. A namesake that
// is still being uploaded, or was deactivated, does not count.
func (c imageCatalog) named(name string) (image, string) {
	inactive := func(i image) bool { return i.Status != "active" }
	if matches := c.matches(name); len(matches) == 1 && inactive(matches[0]) {
		return image{}, fmt.Sprintf("image %q is %s, not active", name, matches[0].Status)
	}
	return choose("image", name, slices.DeleteFunc(slices.Collect(maps.Values(c)), inactive))
}

// patchImage sends the one body that is a list, and so no api.Body.
func patchImage(ctx context.Context, c *api.Client, id string, changes ...images.Patch) error {
	patch, err := images.UpdateOpts(changes).ToImageUpdateMap()
	if err != nil {
		return err
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Do(ctx, api.Request{
		Method: http.MethodPatch, URL: api.Glance.At("images", id), Data: data,
		Header: map[string]string{"Content-Type": "application/openstack-images-v2.1-json-patch"},
	})
}

// shareImage lets a reader of another project download an image. That takes no consent of its own.
func shareImage(ctx context.Context, c *api.Client, imageID, project string) error {
	if err := patchImage(ctx, c, imageID, images.UpdateVisibility{Visibility: images.ImageVisibilityShared}); err != nil {
		return err
	}
	// gophercloud has no options for this call.
	type options struct {
		Member string `json:"member"`
	}
	err := c.Post(ctx, api.Glance.At("images", imageID, "members"), api.BodyOf("", options{project}), nil)
	if api.Status(err) == http.StatusConflict {
		return nil // an earlier try has done it
	}
	return err
}
