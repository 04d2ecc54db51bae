package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/spelling"
)

// Kubernetes is what a plan asks of the cluster inside the VMs.
type Kubernetes struct {
	// Files are those that the kubeconfig names within the allowed folders, by the path that it gives.
	Files        map[string]*File
	DrainTimeout time.Duration
	PostInstall  []Manifest
	// Storage is nil unless the plan asks for storage classes.
	Storage *Storage
}

// A Taint keeps pods off a Node. Its JSON is that of Kubernetes.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

func (t Taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

// A Manifest is one entry of postInstall, after kustomize.
type Manifest struct {
	// Path is from the root of the repository, or "secret:NAME".
	Path string
	// PodNetwork is true for kubeadm.cni, which is the first entry and waits for no node to be ready.
	PodNetwork bool
	// Private is true when a secret or encrypted file went into it.
	Private bool
	// Unavailable says why it has no objects, such as that no key was given.
	Unavailable string
	Objects     []ManifestObject
}

// A ManifestObject is one Kubernetes object.
type ManifestObject struct {
	APIVersion, Kind, Namespace, Name string
	// Content is the whole object as canonical JSON.
	Content *File
}

func (o ManifestObject) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// Storage describes the storage class of each Cinder volume type.
type Storage struct {
	// VolumeTypes is empty for all of the site's, and DefaultVolumeType for the first.
	VolumeTypes          []string
	DefaultVolumeType    string
	ReclaimPolicy        string
	AllowVolumeExpansion bool
	VolumeBindingMode    string
	FSType               string
	Zone                 string
	AllowedTopologies    []string
}

// A StorageClass stands for one volume type.
type StorageClass struct {
	Name, VolumeType string
	Default          bool
}

// Classes returns the classes to make on a site that offers these volume types.
func (s *Storage) Classes(offered []string) (classes []StorageClass, err error) {
	if len(offered) == 0 {
		return nil, errors.New("the site lists no volume type")
	}
	types := s.VolumeTypes
	if len(types) == 0 {
		types = offered
	}
	first := cmp.Or(s.DefaultVolumeType, types[0])
	for _, name := range append([]string{first}, types...) {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("there is no volume type %q: the cloud has %s", name, strings.Join(offered, ", "))
		}
	}
	for _, volumeType := range types {
		// A type such as __DEFAULT__ or "Fast SSD" is no Kubernetes name.
		name := spelling.Slug(volumeType)
		if name == "" || slices.ContainsFunc(classes, func(c StorageClass) bool { return c.Name == name }) {
			return nil, fmt.Errorf("the volume type %q gives no class name of its own; list the others in volumeTypes", volumeType)
		}
		classes = append(classes, StorageClass{Name: name, VolumeType: volumeType, Default: volumeType == first})
	}
	return classes, nil
}
