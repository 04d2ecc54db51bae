package schema

import (
	"cmp"
)

// A Site is one OpenStack project, one hypervisor or one Cluster API management cluster. Exactly one provider is set.
type Site struct {
	Name string
	// Paused pauses each cluster that uses the site.
	Paused bool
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

// A siteSettings is a site's block for its provider.
type siteSettings interface {
	capabilities() Capabilities
	// target identifies the host, cloud and region.
	target() [3]string
	// address words where the site of a name leads.
	address(site string) string
}

// settings returns nil for a nil site, and for one that names no provider.
func (s *Site) settings() siteSettings {
	switch {
	case s == nil:
	case s.OpenStack != nil:
		return s.OpenStack
	case s.Libvirt != nil:
		return s.Libvirt
	case s.CAPI != nil:
		return s.CAPI
	}
	return nil
}

// SameTarget reports whether two plans of a site name the same host, cloud and region.
func (s *Site) SameTarget(other *Site) bool {
	a, b := s.settings(), other.settings()
	return a != nil && b != nil && a.target() == b.target()
}

// Address says where the site leads, as far as its plan tells.
func (s *Site) Address() string {
	if settings := s.settings(); settings != nil {
		return settings.address(s.Name)
	}
	return ""
}

// labelled returns ", label value" to append to an address, or nothing for an empty value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return ", " + label + " " + value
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

func (s *OpenStackSite) target() [3]string { return [3]string{"", s.Cloud, s.Region} }

func (s *OpenStackSite) address(string) string {
	return "cloud " + cmp.Or(s.Cloud, "of the OS_* variables") + labelled("region", s.Region) + labelled("project", s.ProjectID)
}
