package installer

import (
	"context"
	"fmt"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/schema"
)

// A Program is openshift-install, in the versions that the operator has. A Folder is the real one.
type Program interface {
	// Describe asks the installer that meets a need about itself. Its error says why there is none, and what to do.
	Describe(ctx context.Context, need Need) (Release, error)
	// Run makes the assets, and returns those of OutputFiles that it has written, by path. It does so
	// even with an error, which is an *ExitError if the installer has refused.
	Run(ctx context.Context, job Job) (map[string][]byte, error)
}

// A Need says which installer a plan calls for.
type Need struct {
	Version string
	// Architecture is that of the ctlplanes, such as arm64. It is empty unless the plan states it.
	Architecture string
	FIPS         bool
}

// A Release is what an installer installs.
type Release struct {
	// Architecture is that of the nodes where the plan states none. It is empty if unknown.
	Architecture string
	// Stream is the output of "coreos print-stream-json", or nil if it gave none.
	Stream []byte
}

// A Job is all that one run is given. It holds secrets.
type Job struct {
	Need
	InstallConfig []byte
	// Manifests holds each object once.
	Manifests []schema.ManifestObject
	// Cloud is set for the platform openstack, with the name by which InstallConfig knows it.
	Cloud *clouds.Cloud
}

func (j Job) String() string { return "a run of the installer " + j.Version }

// The files of a run, besides the Ignition configs.
const (
	MetadataFile   = "metadata.json"
	KubeconfigFile = "auth/kubeconfig"
	PasswordFile   = "auth/kubeadmin-password"
)

var ignitionFiles = []string{schema.AssetBootstrap, schema.AssetCtlplane, schema.AssetArbiter, schema.AssetWorker}

// OutputFiles are the files that are read after a run.
var OutputFiles = append([]string{MetadataFile, KubeconfigFile, PasswordFile}, ignitionFiles...)

// An ExitError is that of an installer which has ended with another status than 0.
type ExitError struct {
	Status int
	// Stderr may hold secrets.
	Stderr string
}

func (e *ExitError) Error() string { return fmt.Sprintf("it ends with exit status %d", e.Status) }
