package providers

import (
	"time"

	"github.com/planctl/planctl/schema"
)

// Install is what a record keeps of an OpenShift cluster that planctl installs.
type Install struct {
	// Refusal is the installer's answer to its last run, if it made no assets.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Overruled is a hash of the doubt about an image that a person has approved.
	Overruled string `json:"overruled,omitempty"`
	// Started is set once a node has run on the assets. From then on they are not made again.
	Started bool `json:"started,omitempty"`
	// Domain is the base domain in the assets.
	Domain string `json:"domain,omitempty"`
	// Complete is set once the cluster has said so, and never cleared.
	Complete bool `json:"complete,omitempty"`
	// Condemned holds the IDs of the VMs that an approved new try deletes. While all of them run, that can be called off.
	Condemned []string `json:"condemned,omitempty"`
	// Retrying is set once one has gone, and cleared when the rest and the keys have too.
	Retrying bool `json:"retrying,omitempty"`
	// Upgrade is the version that the cluster was last seen on its way to, as its API may be down for a while.
	Upgrade string `json:"upgrade,omitempty"`
}

// A Refusal is the error of an installer that has run, and has made no assets.
type Refusal struct {
	// Inputs is a hash of what it was given. That covers secrets, so it is never shown.
	Inputs string `json:"inputs"`
	// Message is in its own words, without secrets: one line of at most 1000 bytes.
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}

func (r *Refusal) Error() string { return "the installer refuses: " + r.Message }

// Assets are what a new node gets of one run of the installer.
type Assets struct {
	// InfraID tells that run from any other, and goes into the VM's mark.
	InfraID  string
	Ignition *schema.File
}

// An ImageCatalog is an Expander that can tell what an image is.
type ImageCatalog interface {
	// DescribeImage returns what the site says of the image of a set that has yet to get its nodes.
	DescribeImage(set *schema.NodeSet) Image
}

// An Image is what a site says of one. Each field is empty where it says nothing.
type Image struct {
	// Distro, Version and Architecture are as its owner has stated them, such as rhcos, 9.6.20250523-0 and x86_64.
	Distro, Version, Architecture string
	// Format is that of the disk, such as qcow2, and SHA256 the hash of the file in that format, in hex.
	Format, SHA256 string
}
