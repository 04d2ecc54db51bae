package load

import (
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// providerFields are the fields of a site that choose its provider.
var providerFields = []string{"openstack", "libvirt", "capi"}

func decodeSite(dir *dirPlan, field *fields.Field) *schema.Site {
	checkName(field, field.Name)
	site := &schema.Site{Name: field.Name, Concurrency: field.Get("concurrency").Int()}
	exactlyOne(field, providerFields...)
	for _, decode := range siteTopics {
		decode(field, site)
	}
	site.CAPI = decodeCAPISite(dir, field.Get("capi"))
	return site
}
