package kubeadmconfig

import (
	"fmt"
	"slices"
	"strings"
)

// A gate is one of kubeadm's own feature gates, with the first and the last minor that know it.
type gate struct {
	name        string
	first, last int
}

func (g gate) knownTo(minor int) bool { return g.first <= minor && minor <= g.last }

// localMode has a ctlplane's kubelet ask its own API server, and so never one of an older minor.
var localMode = gate{"ControlPlaneKubeletLocalMode", 31, 35}

// pastGates have been removed. kubeadm refuses a gate that it does not know.
var pastGates = []gate{
	localMode,
	{"EtcdLearnerMode", 27, 32},
	{"IPv6DualStack", 16, 23},
	{"NodeLocalCRISocket", 32, 36},
	{"PublicKeysECDSA", 19, 36},
	{"UnversionedKubeletConfigMap", 22, 25},
	{"UpgradeAddonsBeforeControlPlane", 28, 30},
	{"WaitForAllControlPlaneComponents", 30, 34},
}

// minorOf reads a Kubernetes version such as 1.34.3.
func minorOf(version string) (minor int, err error) {
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "1.%d", &minor); err != nil || minor < 30 {
		return 0, fmt.Errorf("kubeadm needs a kubernetesVersion of 1.30 or later, and %q is none", version)
	}
	return minor, nil
}

func apiVersionFor(minor int) string {
	if minor == 30 {
		return v1beta3
	}
	return v1beta4
}

// Check tells whether the documents are written for a Kubernetes version.
func (d *Documents) Check(version string) error {
	minor, err := minorOf(version)
	if err != nil || d == nil {
		return err
	}
	for _, doc := range d.list {
		if err := doc.check(version, minor); err != nil {
			return err
		}
	}
	return nil
}

// checkWorker is Check for a node that reads only its JoinConfiguration, and may lag behind the rest.
func (d *Documents) checkWorker(version string) error {
	minor, err := minorOf(version)
	if join := d.find(kindJoin); err == nil && join.kind != "" && join.apiVersion != apiVersionFor(minor) {
		return fmt.Errorf("a worker of Kubernetes %s cannot read a %s in %s: give its set the ctlplanes' kubernetesVersion", version, kindJoin, join.apiVersion)
	}
	return err
}

func (d document) check(version string, minor int) error {
	if want := apiVersionFor(minor); d.apiVersion != want && slices.Contains(apiVersions[d.kind], want) {
		remedy := `change its apiVersion together with kubernetesVersion, and write extra arguments as a list of {name: NAME, value: VALUE}, as "kubeadm config migrate" does`
		if want == v1beta3 {
			remedy = "write it in that version, in which extra arguments are a mapping"
		}
		return errorAt(d.line, "Kubernetes %s takes %s as %s: %s", version, d.kind, want, remedy)
	}
	for _, gate := range pastGates {
		if line, stated := d.lines["featureGates."+gate.name]; stated && d.kind == kindCluster && !gate.knownTo(minor) {
			return errorAt(line, "the kubeadm of Kubernetes %s has no feature gate %s: remove it", version, gate.name)
		}
	}
	return nil
}
