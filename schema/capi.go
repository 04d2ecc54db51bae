package schema

import (
	"fmt"
	"strconv"
)

// CAPISite says how to reach a Cluster API management cluster, and the project in which it builds.
type CAPISite struct {
	Project OpenStackSite
	// Kubeconfig is nil for the operator's own: KUBECONFIG, or else ~/.kube/config.
	Kubeconfig *File
	// Context is empty for the kubeconfig's current one.
	Context         string
	NamespacePrefix string
	Chart           Chart
	// CredentialInterface is written into each cluster's clouds.yaml.
	CredentialInterface string
	// CredentialRoles are those of each cluster's credential. It is empty for the usual ones.
	CredentialRoles []string
}

// A Chart is the Helm chart of a site's clusters: one to fetch, or else a local one.
type Chart struct {
	// Repository is empty for a Name that starts with oci://.
	Repository, Name, Version string
	// Local is a chart's folder or archive.
	Local *Tree
}

// Namespace returns the namespace in which a new cluster is made.
func (s *CAPISite) Namespace(cluster string) string { return s.NamespacePrefix + "-" + cluster }

// NodeGroups names the chart's node groups of a set of workers. A group lies in one zone, so
// there is one for each slot.
func (s *NodeSet) NodeGroups() []string {
	names := []string{s.Name}
	for slot := 1; slot < s.Machine.Slots(); slot++ {
		names = append(names, s.Name+"-z"+strconv.Itoa(slot+1))
	}
	return names
}

func (s *CAPISite) target() [3]string {
	return [3]string{fmt.Sprint(s.Kubeconfig, " ", s.Context), s.Project.Cloud, s.Project.Region}
}

func (*CAPISite) address(site string) string { return "the Cluster API site " + site }
