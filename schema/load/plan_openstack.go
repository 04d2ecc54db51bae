package load

import (
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeOpenStack(field *fields.Field, site *schema.Site) {
	field = field.Get("openstack")
	if !field.Stated() {
		return
	}
	reader, accept := field.Get("ignitionCloud"), field.Get("acceptFullIgnitionToken")
	site.OpenStack = decodeProject(field)
	site.OpenStack.IgnitionCloud, site.OpenStack.AcceptFullIgnitionToken = reader.Text(), accept.Bool()
	if reader.Stated() && accept.Bool() {
		accept.Errorf("has no effect beside ignitionCloud; remove one of the two")
	}
}

func decodeProject(field *fields.Field) *schema.OpenStackSite {
	return &schema.OpenStackSite{
		Cloud:            field.Get("cloud").Text(),
		Region:           field.Get("region").Text(),
		ExternalNetwork:  field.Get("externalNetwork").Text(),
		ProjectID:        field.Get("projectID").Text(),
		MinimumCPUs:      field.Get("minimumFlavor").Get("cpus").Int(),
		MinimumMemoryMiB: field.Get("minimumFlavor").Get("memoryMiB").Int(),
	}
}
