package openstack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// largestPage is the most that Glance, Nova and Cinder return at once, unless configured otherwise.
const largestPage = "1000"

type image struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Status      string `json:"status"`
	MinDisk     int    `json:"min_disk"`
	MinRAM      int    `json:"min_ram"`
	Size        int64  `json:"size"`
	VirtualSize int64  `json:"virtual_size"`
	KubeVersion string `json:"kube_version"`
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
func (s *survey) listImages(ctx context.Context) error {
	wanted := map[string]bool{}
	for _, cluster := range s.plans {
		for _, set := range cluster.Sets {
			wanted[set.Machine.Image] = true
		}
	}
	names := slices.Sorted(maps.Keys(wanted))
	s.images = imageCatalog{}
	for _, at := range imageQueries(names) {
		found, err := listTable[image](ctx, s.client, at.With("limit", largestPage), "images")
		if err != nil {
			return err
		}
		maps.Copy(s.images, found)
	}
	suggest := false
	for _, name := range names {
		if len(s.images.matches(name)) == 0 && isUUID(name) {
			// Hidden and community images are not listed, but can be booted by ID.
			i, found, err := api.Find[image](ctx, s.client, api.Glance.At("images", name), "")
			if err != nil {
				return fmt.Errorf("reading image %s: %w", name, err)
			}
			if found {
				s.images[i.ID] = i
			}
		}
		suggest = suggest || len(s.images.matches(name)) == 0
	}
	if !suggest {
		return nil
	}
	var page struct{ Images []image }
	if err := s.client.Get(ctx, api.Glance.At("images").With("limit", "100"), &page); err != nil {
		return fmt.Errorf("listing images: %w", err)
	}
	for _, i := range page.Images {
		s.images[i.ID] = i
	}
	return nil
}

func isUUID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }

// imageQueries returns the few listings that find all the names and IDs.
func imageQueries(wanted []string) (queries []api.URL) {
	const perQuery = 50 // keeps the URL short enough for any proxy
	images := api.Glance.At("images")
	lists := map[string][]string{}
	for _, name := range wanted {
		switch {
		case isUUID(name):
			lists["id"] = append(lists["id"], strings.ToLower(name))
		case strings.ContainsAny(name, `"\`): // Glance's lists have no escape for these
			queries = append(queries, images.With("name", "eq:"+name))
		default:
			lists["name"] = append(lists["name"], `"`+name+`"`)
		}
	}
	for field, list := range lists {
		for chunk := range slices.Chunk(list, perQuery) {
			queries = append(queries, images.With(field, "in:"+strings.Join(chunk, ",")))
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
