package schema

import (
	"net/url"

	"github.com/planctl/planctl/schema/internal/fields"
)

func decodeLibvirt(field *fields.Field, site *Site) {
	if field = field.Get("libvirt"); !field.Stated() {
		return
	}
	uri := field.Get("uri")
	site.Libvirt = &LibvirtSite{URI: uri.Text(), Pool: field.Get("pool").Text()}
	// The message leaves the URI out, as it may hold a password.
	if parsed, err := url.Parse(uri.Text()); err != nil || parsed.Scheme == "" || parsed.Opaque != "" {
		uri.Errorf(`is not a libvirt URI; write one such as "qemu:///system" or "qemu+ssh://user@host/system"`)
	}
}
