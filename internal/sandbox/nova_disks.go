package sandbox

import (
	"encoding/json"
	"slices"

	"github.com/google/uuid"
)

// disk is a volume of a server.
type disk struct {
	volume    *volume       // nil until Nova has made it
	request   volumeRequest // what Nova is to make
	boot      bool
	ephemeral bool // deleted with the server
	device    string
}

type diskRequest struct {
	UUID        string
	Source      string      `json:"source_type"`
	Destination string      `json:"destination_type"`
	BootIndex   json.Number `json:"boot_index"`
	Size        int         `json:"volume_size"`
	Type        string      `json:"volume_type"`
	Ephemeral   bool        `json:"delete_on_termination"`
	Device      string      `json:"device_name"`
	DeviceType  string      `json:"device_type"`
	Bus         string      `json:"disk_bus"`
	Format      string      `json:"guest_format"`
	Tag         string
}

func (q *call) resolveDisks(s *server, in serverRequest) error {
	for _, wanted := range in.Disks {
		if wanted.Destination == "local" {
			continue
		}
		if wanted.Source == "image" && wanted.Destination == "local" {
			continue // the disk that imageRef makes
		}
		d := &disk{boot: wanted.BootIndex == "0", ephemeral: wanted.Ephemeral}
		if d.boot && slices.ContainsFunc(s.disks, func(other *disk) bool { return other.boot }) {
			return fail(400, "Block Device Mapping is Invalid: Boot sequence for the instance and image/block device mapping combination is not valid.")
		}
		if err := q.resolveDisk(d, wanted); err != nil {
			return err
		}
		s.addDisk(d)
	}
	return nil
}

func (q *call) resolveDisk(d *disk, wanted diskRequest) (err error) {
	const invalid = "Block Device Mapping is Invalid: "
	if wanted.Source == "volume" {
		d.volume, err = q.volumes.find(q.project, wanted.UUID)
		if err != nil {
			return fail(400, invalid+"failed to get volume %s.", wanted.UUID)
		}
		if d.boot && d.volume.Bootable != "true" {
			return fail(400, "Block Device %s is not bootable.", wanted.UUID)
		}
		return d.volume.requireAvailable()
	}
	d.request = volumeRequest{Size: wanted.Size, Type: wanted.Type, Image: wanted.UUID}
	if wanted.Size == 0 {
		return fail(400, invalid+"Volumes made from an image or blank need to have a non-zero size specified")
	}
	if _, err := q.imageForVolume(q.project, d.request); err != nil {
		return fail(400, invalid+"failed to get image %s.", wanted.UUID)
	}
	if wanted.Type == "" {
		return nil
	}
	if q.micro < 67 {
		return fail(400, "Invalid input for field/attribute 0. Additional properties are not allowed ('volume_type' was unexpected)")
	}
	if _, err := q.volumeTypes.named(q.project, wanted.Type); err != nil {
		return fail(400, "Volume type %s could not be found.", wanted.Type)
	}
	return nil
}

func (v *volume) requireAvailable() error {
	if v.Status != "available" {
		return fail(400, "Invalid volume: volume %s status must be 'available'. Currently in '%s'", v.ID, v.Status)
	}
	return nil
}

func (s *server) addDisk(d *disk) {
	d.device = "/dev/sda"
	for letter := 'b'; !d.boot; letter++ {
		d.device = "/dev/sd" + string(letter)
		if !slices.ContainsFunc(s.disks, func(other *disk) bool { return other.device == d.device }) {
			break
		}
	}
	s.disks = append(s.disks, d)
}

// makeDisks creates the volumes that Nova was asked for. They have no name or metadata.
func (c *Cloud) makeDisks(s *server) (err error) {
	for _, d := range s.disks {
		if d.volume == nil {
			d.volume, err = c.addVolume(s.owner, d.request)
			if err != nil {
				return err
			}
			d.volume.Status = "reserved"
		}
	}
	return nil
}

func (c *Cloud) attach(s *server, d *disk) {
	v := d.volume
	v.Attachments = []attachment{{v.ID, uuid.NewString(), v.ID, s.ID, d.device, c.stamp(bareMicros)}}
	c.setVolumeStatus(v, "in-use")
}

func (c *Cloud) detach(d *disk) {
	d.volume.Attachments = []attachment{}
	c.setVolumeStatus(d.volume, "available")
}

func routeAttachments(r router) {
	const path = "/servers/{id}/os-volume_attachments"
	r.handle("GET "+path, 200, on(serversOf, func(_ *call, s *server) (any, error) {
		views := []object{}
		for _, d := range s.disks {
			if d.volume != nil {
				views = append(views, d.view(s))
			}
		}
		return object{"volumeAttachments": views}, nil
	}))
	r.handle("POST "+path, 200, on(serversOf, attachVolume))
	r.handle("GET "+path+"/{volume}", 200, onDisk(func(_ *call, s *server, d *disk) (any, error) {
		return object{"volumeAttachment": d.view(s)}, nil
	}))
	r.handle("DELETE "+path+"/{volume}", 202, onDisk(detachVolume))
}

func onDisk(handle func(*call, *server, *disk) (any, error)) handler {
	return on(serversOf, func(q *call, s *server) (any, error) {
		for _, d := range s.disks {
			if d.volume != nil && d.volume.ID == q.param("volume") {
				return handle(q, s, d)
			}
		}
		return nil, fail(404, "Instance %s is not attached to volume %s", s.ID, q.param("volume"))
	})
}

func (d *disk) view(s *server) object {
	return object{"id": d.volume.ID, "volumeId": d.volume.ID, "serverId": s.ID, "device": d.device, "delete_on_termination": d.ephemeral}
}

func attachVolume(q *call, s *server) (any, error) {
	var in struct {
		VolumeID  string
		Ephemeral bool `json:"delete_on_termination"`
	}
	if err := q.decode("volumeAttachment", &in); err != nil {
		return nil, err
	}
	if err := s.requireIdle("attach_volume", "active", "stopped", "resized"); err != nil {
		return nil, err
	}
	v, err := q.volumes.find(q.project, in.VolumeID)
	if err != nil {
		return nil, err
	}
	if err := v.requireAvailable(); err != nil {
		return nil, err
	}
	d := &disk{volume: v, ephemeral: in.Ephemeral}
	s.addDisk(d)
	q.setVolumeStatus(v, "reserved")
	q.after(q.opts.VolumeTime, func() {
		if !s.removed {
			q.attach(s, d)
		}
	})
	return object{"volumeAttachment": d.view(s)}, nil
}

func detachVolume(q *call, s *server, d *disk) (any, error) {
	if d.boot {
		return nil, fail(400, "Cannot detach a root device volume")
	}
	if err := s.requireIdle("detach_volume", "active", "stopped", "resized"); err != nil {
		return nil, err
	}
	if d.volume.Status != "in-use" {
		return nil, fail(400, "Invalid volume: Unable to detach volume. Volume status must be 'in-use' and attach_status must be 'attached' to detach.")
	}
	q.setVolumeStatus(d.volume, "detaching")
	q.after(q.opts.VolumeTime, func() {
		if !s.removed {
			s.disks = without(s.disks, d)
			q.detach(d)
		}
	})
	return nil, nil
}
