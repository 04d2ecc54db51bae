package schema

import "github.com/planctl/planctl/schema/internal/fields"

func decodeOpenStack(field *fields.Field, site *Site) {
	if field = field.Get("openstack"); field.Stated() {
		site.OpenStack = decodeProject(field)
	}
}

func decodeProject(field *fields.Field) *OpenStackSite {
	return &OpenStackSite{
		Cloud:            field.Get("cloud").Text(),
		Region:           field.Get("region").Text(),
		ExternalNetwork:  field.Get("externalNetwork").Text(),
		ProjectID:        field.Get("projectID").Text(),
		MinimumCPUs:      field.Get("minimumFlavor").Get("cpus").Int(),
		MinimumMemoryMiB: field.Get("minimumFlavor").Get("memoryMiB").Int(),
	}
}
