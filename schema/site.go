package schema

import (
	"cmp"
	"fmt"
	"strings"
)

// A Site is one OpenStack project, one hypervisor or one Cluster API management cluster. Exactly one provider is set.
type Site struct {
	Name string
	// Concurrency is the most writes that run at once.
	Concurrency int
	OpenStack   *OpenStackSite
	Libvirt     *LibvirtSite
	CAPI        *CAPISite
}

// Lost reports whether a site, which may be nil, is declared gone for good.
func (s *Site) Lost() bool { return s != nil && s.Libvirt != nil && s.Libvirt.Lost }

// ExternalNetwork returns the network of a site's floating IPs, if its plan names one.
func (s *Site) ExternalNetwork() string {
	if s == nil || s.OpenStack == nil {
		return ""
	}
	return s.OpenStack.ExternalNetwork
}

// ProjectUnpinned reports whether the site works in whichever project its credentials lead to.
func (s *Site) ProjectUnpinned() bool { return s.OpenStack != nil && s.OpenStack.ProjectID == "" }

// SameTarget reports whether two plans of a site name the same host, cloud and region.
func (s *Site) SameTarget(other *Site) bool { return s.target() == other.target() }

func (s *Site) target() (t struct{ host, cloud, region string }) {
	switch {
	case s.Libvirt != nil:
		t.host = s.Libvirt.URI
	case s.CAPI != nil:
		t.host, t.cloud, t.region = fmt.Sprint(s.CAPI.Kubeconfig, " ", s.CAPI.Context), s.CAPI.Project.Cloud, s.CAPI.Project.Region
	case s.OpenStack != nil:
		t.cloud, t.region = s.OpenStack.Cloud, s.OpenStack.Region
	}
	return t
}

// Address says where the site leads, as far as its plan tells.
func (s *Site) Address() string {
	var parts []string
	add := func(name, value string) {
		if value != "" {
			parts = append(parts, name+" "+value)
		}
	}
	switch {
	case s.Libvirt != nil:
		add("host", s.Libvirt.URI)
		add("pool", s.Libvirt.Pool)
	case s.OpenStack != nil:
		add("cloud", cmp.Or(s.OpenStack.Cloud, "of the OS_* variables"))
		add("region", s.OpenStack.Region)
		add("project", s.OpenStack.ProjectID)
	default:
		add("the Cluster API site", s.Name)
	}
	return strings.Join(parts, ", ")
}

// OpenStackSite says how to reach an OpenStack project.
type OpenStackSite struct {
	// Cloud is an entry of clouds.yaml. When empty, the OS_* variables are used.
	Cloud           string
	Region          string
	ExternalNetwork string
	// ProjectID, when set, is the only project that the site may work in.
	ProjectID string
	// MinimumCPUs and MinimumMemoryMiB are the least that a flavor must have.
	MinimumCPUs, MinimumMemoryMiB int
	// IgnitionCloud is a second, read-only entry of clouds.yaml, with whose tokens nodes fetch large configs.
	IgnitionCloud string
	// AcceptFullIgnitionToken lets a node have a token with all of planctl's rights where no narrower one can be made.
	AcceptFullIgnitionToken bool
}
