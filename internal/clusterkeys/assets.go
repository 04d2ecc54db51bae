package clusterkeys

import (
	"maps"
	"time"
)

// Assets are what is kept of one run of OpenShift's installer. Their JSON is a stored format, and they print as nothing.
type Assets struct {
	// InfraID and ClusterID are those of metadata.json. Neither is a secret.
	InfraID   string `json:"infraID"`
	ClusterID string `json:"clusterID"`
	// Domain is the base domain that the certificates have.
	Domain string `json:"domain"`
	// Made is when the run began, by the site's clock. Inputs is a hash of what it was given.
	Made   time.Time `json:"made"`
	Inputs string    `json:"inputs"`
	// Version is the release, and Settings has a hash of each of the plan's fields that only the installer reads.
	Version  string            `json:"version"`
	Settings map[string]string `json:"settings"`

	Kubeconfig        string `json:"kubeconfig"`
	KubeadminPassword string `json:"kubeadminPassword"`
	// Ignition holds the configs by the names of their files. That of bootstrap goes when bootstrap ends.
	Ignition map[string]string `json:"ignition"`
}

func (a Assets) String() string { return "the assets of " + a.InfraID }

// Without returns a copy that lacks one Ignition config.
func (a Assets) Without(name string) *Assets {
	a.Ignition = maps.Clone(a.Ignition)
	delete(a.Ignition, name)
	return &a
}
