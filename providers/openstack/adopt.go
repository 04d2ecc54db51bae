package openstack

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

const (
	// adoptedKey holds the name that a server had when it was adopted.
	adoptedKey = "planctl:adopted"
	// wasWord keeps, in a mark, the description that the mark took the place of.
	wasWord = "was="
)

var _ providers.Adopter = (*provider)(nil)

// Adopt implements providers.Adopter.
func (p *provider) Adopt(ctx context.Context, t providers.Takeover) error {
	c, node := p.client, t.Mark.Node
	vm := providers.Object{ID: t.VM.ID}
	now, found, err := api.Find[server](ctx, c, nodeKind{}.url(vm), "server")
	if err != nil {
		return err
	}
	if !found {
		return api.Refusal("server %s is gone", t.VM.ID)
	}
	if err := checkUnclaimed(now.Metadata[markKey], t.Mark); err != nil {
		return err
	}
	part := func(key providers.Key) providers.Resource {
		return providers.Resource{Key: key, Mark: providers.Mark{Fleet: t.Mark.Fleet, Cluster: t.Mark.Cluster, Set: t.Mark.Set, Node: node}}
	}
	for i, nic := range t.NICs {
		if err := adoptPort(ctx, c, nic, part(nthPortKey(node, i)), part(floatingIPKey(node))); err != nil {
			return err
		}
	}
	for _, disk := range t.Disks {
		items := markMetadata(part(diskKey(node, disk.As)))
		items[usedKey] = "true"
		if err := setVolumeItems(ctx, c, disk.ID, items); err != nil {
			return fmt.Errorf("marking volume %s: %w", disk.ID, err)
		}
	}
	if err := c.Put(ctx, api.Nova.At("servers", vm.ID, "tags", markKey), nil); err != nil {
		return err
	}
	items := markMetadata(providers.Resource{Key: nodeKey(node), Mark: t.Mark})
	items[adoptedKey] = t.Mark.Adopted
	if t.VM.Image.ID != "" {
		items[imageIDKey] = t.VM.Image.ID
	}
	for i, nic := range t.NICs {
		items[nthPortIDKey(i)] = nic.ID
	}
	if !isMark(now.Metadata[markKey]) {
		// What is left of an earlier mark would pass for a part of this one.
		if err := removeItems(ctx, c, api.Nova, "server", vm.ID, now.Metadata.besideMark()); err != nil {
			return err
		}
	}
	return setMetadata(ctx, c, vm, items)
}

// Kinds implements providers.Adopter.
func (*provider) Kinds(t providers.Takeover) []providers.Kind {
	used := []providers.Kind{providers.KindNode, kindPort}
	if len(t.Disks) > 0 {
		used = append(used, kindVolume)
	}
	if t.NICs[0].Floating.ID != "" {
		used = append(used, kindFloatingIP)
	}
	return used
}

// checkUnclaimed is for a mark that was read just now, as the lease keeps no other cluster away.
func checkUnclaimed(text string, ours providers.Mark) error {
	if m, marked := parseMark(text); marked && (m.Fleet != ours.Fleet || m.Cluster != ours.Cluster) {
		return api.Refusal("cluster %s of fleet %s has taken it in the meantime", m.Cluster, m.Fleet)
	}
	return nil
}

func adoptPort(ctx context.Context, c *api.Client, nic providers.Part, asPort, asAddress providers.Resource) error {
	if nic.ID == "" {
		return nil
	}
	var groups []ref
	for _, group := range nic.Groups {
		groups = append(groups, ref{ID: group.ID})
	}
	mark := func(r providers.Resource, id string, groups []ref) error {
		err := editDescription(ctx, c, providers.Object{Key: r.Key, ID: id}, func(old string) (string, error) {
			text := markText(r)
			if own := unmarked(old); own != "" {
				text += " " + wasWord + url.QueryEscape(own)
			}
			if len(text) > maxMark {
				return "", api.Refusal("its description has no room for planctl's mark: shorten it")
			}
			return withJoined(text, groups), checkUnclaimed(old, r.Mark)
		})
		if err != nil {
			return fmt.Errorf("marking %s %s: %w", r.Kind, id, err)
		}
		return nil
	}
	if err := mark(asPort, nic.ID, groups); err != nil || nic.Floating.ID == "" {
		return err
	}
	return mark(asAddress, nic.Floating.ID, nil)
}

// unmarked returns a description as it was before planctl marked it.
func unmarked(description string) string {
	if !isMark(description) {
		own, _ := splitDescription(description)
		return own
	}
	for word := range strings.FieldsSeq(description) {
		if escaped, ok := strings.CutPrefix(word, wasWord); ok {
			own, _ := url.QueryUnescape(escaped)
			return own
		}
	}
	return ""
}

// Discards implements providers.Adopter. A server group's mark is its name, which cannot change.
func (*provider) Discards(kind providers.Kind) bool {
	return kind == kindServerGroup || kind == kindIgnition || kind == providers.KindStaleRecord
}

// Release implements providers.Adopter.
func (p *provider) Release(ctx context.Context, o providers.Object) error {
	c := p.client
	if _, ok := described[o.Kind]; ok {
		return editDescription(ctx, c, o, func(old string) (string, error) { return unmarked(old), nil })
	}
	switch {
	case p.Discards(o.Kind):
		_, err := p.Delete(ctx, o)
		return err
	case o.Kind == providers.KindNode:
		if err := untag(ctx, c, o); err != nil {
			return err
		}
		return unmark(ctx, c, api.Nova, "server", o.ID)
	case o.Kind == providers.KindKeys:
		return keysKind{}.release(ctx, c, o)
	case o.Kind == kindVolume:
		return unmark(ctx, c, api.Cinder, "volume", o.ID)
	case o.Kind == kindBackends:
		// The backends themselves stay, as the node goes on reading them.
		_, err := c.Delete(ctx, api.Nova.At("servers", o.Parent, "metadata", backendsMarkKey))
		return err
	case o.Kind == kindInterface:
		return nil // its mark is that of its subnet and its router
	}
	return api.Refusal("a %s cannot be released", o.Kind)
}

// untag deletes planctl's tags from a server, and leaves the others.
func untag(ctx context.Context, c *api.Client, vm providers.Object) error {
	now, _, err := api.Find[server](ctx, c, nodeKind{}.url(vm), "server")
	if err != nil {
		return err
	}
	for _, tag := range now.Tags {
		if tag != markKey && !holdsInputs(tag) {
			continue
		}
		if _, err := c.Delete(ctx, api.Nova.At("servers", vm.ID, "tags", tag)); err != nil {
			return err
		}
	}
	return nil
}

// unmark deletes planctl's items. The mark itself goes last, so that what a crash leaves is still listed.
func unmark(ctx context.Context, c *api.Client, service api.Service, member, id string) error {
	now, _, err := api.Find[struct{ Metadata metadata }](ctx, c, service.At(member+"s", id), member)
	if err != nil {
		return err
	}
	return removeItems(ctx, c, service, member, id, append(now.Metadata.besideMark(), markKey))
}

// besideMark returns the keys of the items that go with a mark.
func (m metadata) besideMark() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(key string) bool {
		return !holdsInputs(key) && !strings.HasPrefix(key, portIDKey+":") &&
			!slices.Contains([]string{roleKey, nonceKey, infraIDKey, portIDKey, imageIDKey, ignitionIDKey, adoptedKey, resizeKey, stoppedKey, usedKey, setAsideKey}, key)
	})
}

// removeItems deletes them one by one, as replacing the metadata could lose another's write.
func removeItems(ctx context.Context, c *api.Client, service api.Service, member, id string, keys []string) error {
	for _, key := range keys {
		if _, err := c.Delete(ctx, service.At(member+"s", id, "metadata", key)); err != nil {
			return err
		}
	}
	return nil
}
