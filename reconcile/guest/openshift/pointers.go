package openshift

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The machine config operator keeps a Secret for each pool, with or without the Machine API. It has
// the Ignition config that points a new node at the cluster, with the CA of the day.

const (
	pointerNamespace = "openshift-machine-api"
	// installerSpec is the version of Ignition that the installer writes, and that every release's image reads.
	installerSpec = "3.2.0"
)

// inspectPointers finds Pointers and Notes. Only a new node needs one, so a failure is no error.
func (s session) inspectPointers(ctx context.Context) (found planner.GuestState) {
	if !s.view.Cluster.InstallsOpenShift() || !s.view.State().BootstrapEnded {
		return found
	}
	pointers, asked := map[string]*schema.File{}, map[string]bool{"": true, schema.AssetBootstrap: true}
	for _, set := range s.view.Cluster.Sets {
		if asked[set.Asset] {
			continue
		}
		asked[set.Asset] = true
		name := strings.TrimSuffix(set.Asset, ".ign") + "-user-data-managed"
		shown := "the Secret " + pointerNamespace + "/" + name
		secret, err := s.core.Secrets(pointerNamespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			found.Notes = append(found.Notes, fmt.Sprintf("%s cannot be read: %s", shown, line(kubeconfig.Outage(err))))
			return found
		}
		pointers[set.Asset] = pointerFile(shown, secret.Data["userData"])
		if file := pointers[set.Asset]; !file.Available() {
			found.Notes = append(found.Notes, file.Unavailable)
		}
	}
	found.Pointers = pointers
	return found
}

// pointerFile is unavailable for what is no Ignition config. The parser's words may quote it.
func pointerFile(name string, content []byte) *schema.File {
	content = forAnyImage(content)
	if _, err := ignition.Parse(content); err != nil {
		return &schema.File{Name: name, Unavailable: name + " has no Ignition config in userData; delete it, and the cluster writes it again"}
	}
	return schema.NewFile(name, content).AsPrivate(name)
}

// forAnyImage gives a config that only points elsewhere the installer's version. The operator states the
// newest that it knows, which after an upgrade the image of the install may refuse.
func forAnyImage(content []byte) []byte {
	var sections map[string]map[string]json.RawMessage
	var spec string
	if json.Unmarshal(content, &sections) != nil || json.Unmarshal(sections["ignition"]["version"], &spec) != nil ||
		!strings.HasPrefix(spec, "3.") || schema.CompareVersions(spec, installerSpec) <= 0 {
		return content
	}
	for name, section := range sections {
		switch {
		case name == "ignition":
			section["version"] = json.RawMessage(`"` + installerSpec + `"`)
		case len(section) > 0:
			return content
		default:
			delete(sections, name)
		}
	}
	lowered, _ := json.Marshal(sections) // It has just been read as JSON.
	return lowered
}
