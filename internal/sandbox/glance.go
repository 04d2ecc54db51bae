package sandbox

import (
	"crypto/md5"
	"crypto/sha512"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
)

type image struct {
	header
	Visibility      string   `json:"visibility"`
	Hidden          bool     `json:"os_hidden"`
	Protected       bool     `json:"protected"`
	DiskFormat      nullable `json:"disk_format"`
	ContainerFormat nullable `json:"container_format"`
	MinDisk         int      `json:"min_disk"`
	MinRAM          int      `json:"min_ram"`
	Tags            []string `json:"tags"`
	Owner           string   `json:"owner"`
	Size            *int     `json:"size"`
	VirtualSize     *int     `json:"virtual_size"`
	Checksum        nullable `json:"checksum"`
	HashAlgorithm   nullable `json:"os_hash_algo"`
	Hash            nullable `json:"os_hash_value"`
	Created         string   `json:"created_at"`
	Updated         string   `json:"updated_at"`

	properties map[string]string
	data       []byte
	members    []string // IDs of the projects that it is shared with
}

var (
	imageAttributes = strings.Fields("id name visibility os_hidden protected disk_format container_format min_disk min_ram tags")
	imageResults    = strings.Fields("status owner size virtual_size checksum os_hash_algo os_hash_value created_at updated_at")
)

func (*image) kind() string             { return "image" }
func (*image) notFound(id string) error { return fail(404, "No image found with ID %s", id) }

func routeGlance(r router) {
	in := func(c *Cloud) *table[*image] { return &c.images }
	mine := func(handle func(*call, *image) (any, error)) handler {
		return on(in, func(q *call, i *image) (any, error) {
			if i.owner != q.project {
				return nil, fail(403, "You are not authorized to modify this image.")
			}
			return handle(q, i)
		})
	}
	r.handle("GET /images", 200, func(q *call) (any, error) {
		return listing[*image]{key: "images", from: &q.images, match: q.matchesImage, view: (*image).view}.serve(q)
	})
	r.handle("POST /images", 201, createImage)
	r.handle("GET /images/{id}", 200, on(in, func(_ *call, i *image) (any, error) { return i.view(), nil }))
	r.handle("PATCH /images/{id}", 200, mine(patchImage))
	r.handle("DELETE /images/{id}", 204, mine(func(q *call, i *image) (any, error) {
		if i.Protected {
			return nil, fail(403, "Image %s is protected and cannot be deleted.", i.ID)
		}
		q.images.remove(i)
		return nil, nil
	}))
	r.handle("PUT /images/{id}/file", 204, mine(uploadImage))
	r.handle("GET /images/{id}/file", 200, downloadImage)
	r.handle("POST /images/{id}/members", 200, mine(addImageMember))
}

func downloadImage(q *call) (any, error) {
	i, err := q.images.find(q.project, q.param("id"))
	if other := q.images.byID[q.param("id")]; other != nil && other.Visibility == "shared" && slices.Contains(other.members, q.project.id) {
		i, err = other, nil
	}
	switch {
	case err != nil:
		return nil, err
	case q.opts.Quirks.MembersDownload && !slices.Contains(q.token.roles(), memberRole):
		return nil, fail(403, "You are not authorized to complete download_image action.")
	case i.Status != "active":
		q.out.status = 204
		return nil, nil
	}
	return i.data, nil
}

func addImageMember(q *call, i *image) (any, error) {
	var member string
	if err := q.decode("member", &member); err != nil {
		return nil, err
	}
	switch {
	case i.Visibility != "shared":
		return nil, fail(403, "Only shared images have members.")
	case slices.Contains(i.members, member):
		return nil, fail(409, "The target member %s is already associated with image %s.", member, i.ID)
	}
	i.members = append(i.members, member)
	return object{"image_id": i.ID, "member_id": member, "status": "pending"}, nil
}

func (i *image) view() any {
	self := "/v2/images/" + i.ID
	view := object{"self": self, "file": self + "/file", "schema": "/v2/schemas/image"}
	for name, value := range i.properties {
		view[name] = value
	}
	for _, name := range slices.Concat(imageAttributes, imageResults) {
		value, _ := field(i, name)
		view[name] = value.Interface()
	}
	return view
}

// set sets an attribute or else a property.
func (i *image) set(name string, raw json.RawMessage) error {
	var err error
	switch value, _ := field(i, name); {
	case slices.Contains(imageResults, name):
		return fail(403, "Attribute '%s' is read-only.", name)
	case slices.Contains(imageAttributes, name):
		value.SetZero()
		err = json.Unmarshal(raw, value.Addr().Interface())
	default:
		var text string
		err = json.Unmarshal(raw, &text)
		i.properties[name] = text
	}
	switch {
	case err != nil || tooLong(name, 255) || tooLong(i.Name, 255) || len(i.properties[name]) > 65535:
		return fail(400, "Provided object does not match schema 'image': invalid value of '%s'", name)
	case strings.ContainsFunc(i.properties[name], func(r rune) bool { return r > 0xFFFF }):
		return fail(400, "%s can't contain 4 byte unicode characters.", name)
	case i.Visibility == "public":
		return fail(403, "You are not authorized to complete publicize_image action.")
	case len(i.properties) > 128:
		return fail(413, "The limit has been exceeded on the number of allowed image properties. Attempted: %d, Maximum: 128", len(i.properties))
	}
	return nil
}

func (c *Cloud) newImage(h header) *image {
	now := c.stamp(zonedSeconds)
	h.Status = "queued"
	return &image{header: h, Visibility: "shared", Tags: []string{}, Created: now, Updated: now, properties: map[string]string{}}
}

func (c *Cloud) addPublicImage(h header) *image {
	i := c.newImage(h)
	i.Visibility, i.Owner, i.DiskFormat, i.ContainerFormat = "public", operatorID, "raw", "bare"
	i.store([]byte(h.Name))
	c.images.add(i)
	return i
}

func createImage(q *call) (any, error) {
	var attributes map[string]json.RawMessage
	if err := q.decode("", &attributes); err != nil {
		return nil, err
	}
	i := q.newImage(header{})
	for name, raw := range attributes {
		if err := i.set(name, raw); err != nil {
			return nil, err
		}
	}
	q.own(&i.header, q.project)
	if len(i.ID) != 36 || uuid.Validate(i.ID) != nil {
		return nil, fail(400, "Provided object does not match schema 'image': '%s' is not a UUID", i.ID)
	}
	// An ID is never free again, which is what makes compare-and-swap possible.
	if q.images.serials[i.ID] != 0 {
		return nil, fail(409, "Image ID %s already exists!", i.ID)
	}
	i.Owner = q.project.id
	q.images.add(i)
	return i.view(), nil
}

func patchImage(q *call, i *image) (any, error) {
	var changes []struct {
		Op, Path string
		Value    json.RawMessage
	}
	if err := q.decode("", &changes); err != nil {
		return nil, err
	}
	updated := *i
	updated.properties = maps.Clone(i.properties)
	for _, change := range changes {
		name := strings.TrimPrefix(change.Path, "/")
		_, exists := updated.properties[name]
		switch {
		case name == "id":
			return nil, fail(403, "Attribute 'id' is read-only.")
		case change.Op != "add" && !exists && !slices.Contains(imageAttributes, name):
			return nil, fail(409, "Property %s does not exist.", name)
		case change.Op == "remove":
			delete(updated.properties, name)
		default:
			if err := updated.set(name, change.Value); err != nil {
				return nil, err
			}
		}
	}
	updated.Updated = q.stamp(zonedSeconds)
	*i = updated
	return i.view(), nil
}

func uploadImage(q *call, i *image) (any, error) {
	if i.Status != "queued" {
		return nil, fail(409, "Image status transition from %s to saving is not allowed", i.Status)
	}
	if i.DiskFormat == "" || i.ContainerFormat == "" {
		return nil, fail(400, "Properties disk_format, container_format must be set prior to saving data.")
	}
	i.store(q.body)
	i.Updated = q.stamp(zonedSeconds)
	return nil, nil
}

func (i *image) store(data []byte) {
	i.Status, i.data, i.Size, i.VirtualSize = "active", data, new(len(data)), new(len(data))
	i.Checksum = nullable(fmt.Sprintf("%x", md5.Sum(data)))
	i.HashAlgorithm, i.Hash = "sha512", nullable(fmt.Sprintf("%x", sha512.Sum512(data)))
}

func (q *call) matchesImage(i *image) bool {
	if i.Hidden != strings.EqualFold(q.query.Get("os_hidden"), "true") {
		return false
	}
	for name, values := range q.query {
		wanted, match := values[len(values)-1], true
		switch name {
		case "limit", "marker", "sort", "sort_key", "sort_dir", "os_hidden", "member_status":
		case "tag":
			match = !slices.ContainsFunc(values, func(tag string) bool { return !slices.Contains(i.Tags, tag) })
		case "visibility":
			match = wanted == "all" || wanted == i.Visibility
		case "owner":
			match = wanted == i.Owner
		case "id", "name", "status", "disk_format", "container_format":
			value, _ := field(i, name)
			match = containsFold(alternatives(wanted), value.String())
		default:
			value, ok := i.properties[name]
			match = ok && strings.EqualFold(value, wanted)
		}
		if !match {
			return false
		}
	}
	return true
}

// alternatives reads a filter such as `in:a,"b,c"`.
func alternatives(filter string) []string {
	list, ok := strings.CutPrefix(filter, "in:")
	if !ok {
		return []string{strings.TrimPrefix(filter, "eq:")}
	}
	values, _ := csv.NewReader(strings.NewReader(list)).Read() // a malformed list matches nothing
	return values
}
