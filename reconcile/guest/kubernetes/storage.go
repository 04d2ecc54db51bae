package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	classesPath  = "/apis/storage.k8s.io/v1/storageclasses"
	provisioner  = "cinder.csi.openstack.org"
	zoneLabel    = "topology.cinder.csi.openstack.org/zone"
	defaultClass = "storageclass.kubernetes.io/is-default-class"
)

type storageClass struct {
	Metadata             metadata
	Provisioner          string
	Parameters           map[string]string
	ReclaimPolicy        string
	VolumeBindingMode    string
	AllowVolumeExpansion bool
	AllowedTopologies    []topology
}

type topology struct {
	Expressions []topologyExpression `json:"matchLabelExpressions"`
}

type topologyExpression struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

func (c storageClass) isDefault() bool { return c.Metadata.Annotations[defaultClass] == "true" }

// fields are by the plan's names. Kubernetes cannot update those with the effect Recreate.
func (c storageClass) fields() []providers.Field {
	var zones []string
	for _, term := range c.AllowedTopologies {
		for _, expression := range term.Expressions {
			zones = append(zones, expression.Values...)
		}
	}
	return []providers.Field{
		{Name: "provisioner", Value: c.Provisioner, Effect: providers.Recreate},
		{Name: "volume type", Value: c.Parameters["type"], Effect: providers.Recreate},
		{Name: "fsType", Value: c.Parameters["fstype"], Effect: providers.Recreate},
		{Name: "zone", Value: c.Parameters["availability"], Effect: providers.Recreate},
		{Name: "reclaimPolicy", Value: c.ReclaimPolicy, Effect: providers.Recreate},
		{Name: "volumeBindingMode", Value: c.VolumeBindingMode, Effect: providers.Recreate},
		{Name: "allowVolumeExpansion", Value: strconv.FormatBool(c.AllowVolumeExpansion), Effect: providers.InPlace},
		{Name: "allowedTopologies", Value: fmt.Sprint(zones), Effect: providers.InPlace},
		{Name: "default", Value: strconv.FormatBool(c.isDefault()), Effect: providers.InPlace},
	}
}

// wantedClasses returns the plan's classes by name.
func (s session) wantedClasses() (map[string]storageClass, error) {
	storage := s.cluster.Kubernetes.Storage
	if storage == nil {
		return nil, nil
	}
	var offered []string
	if catalog, ok := s.view.Home().Expander.(providers.VolumeCatalog); ok {
		offered = catalog.VolumeTypes()
	}
	planned, err := storage.Classes(offered)
	classes := map[string]storageClass{}
	for _, plan := range planned {
		class := storageClass{
			Metadata:    metadata{Annotations: map[string]string{markOwner: s.owner(), defaultClass: strconv.FormatBool(plan.Default)}},
			Provisioner: provisioner, Parameters: map[string]string{"type": plan.VolumeType, "fstype": storage.FSType, "availability": storage.Zone},
			ReclaimPolicy: storage.ReclaimPolicy, VolumeBindingMode: storage.VolumeBindingMode, AllowVolumeExpansion: storage.AllowVolumeExpansion,
		}
		if zones := storage.AllowedTopologies; len(zones) > 0 {
			class.AllowedTopologies = []topology{{[]topologyExpression{{zoneLabel, zones}}}}
		}
		classes[plan.Name] = class
	}
	return classes, err
}

func (s *survey) findClasses(ctx context.Context) {
	wanted, err := s.wantedClasses()
	if err != nil {
		s.fault("storage: %v", err)
		return
	}
	planned := len(wanted) > 0
	classes, _, err := list[storageClass](ctx, s.client, request{path: classesPath})
	if err != nil {
		if planned {
			s.step(s.unchecked(kindStorageClass, s.view.Name, s.failed(err)))
		}
		return
	}
	for _, have := range classes {
		name, ours := have.Metadata.Name, have.Metadata.Annotations[markOwner] == s.owner()
		want, isWanted := wanted[name]
		delete(wanted, name)
		switch {
		case ours && isWanted:
			s.step(classSteps(have, want)...)
		case ours:
			s.step(actionOn(planner.Delete, kindStorageClass, have.Metadata, "no longer in the plan; its volumes stay"))
		case isWanted:
			s.step(report(kindStorageClass, name, "a class of this name is not planctl's", planner.HoldBlocked,
				"delete that class, or leave its volume type out of storage.volumeTypes"))
		case planned && have.isDefault():
			s.note("the storage class %s, which is not planctl's, is a default one too", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s.step(createClass(name, wanted[name]))
	}
}

func createClass(name string, class storageClass) planner.Action {
	reason := "for the volume type " + class.Parameters["type"]
	if class.isDefault() {
		reason += ", as the default"
	}
	return action(planner.Create, kindStorageClass, name, reason)
}

func classSteps(have, want storageClass) []planner.Action {
	step := actionOn(planner.Update, kindStorageClass, have.Metadata, "")
	var texts []string
	old := have.fields()
	for i, field := range want.fields() {
		if old[i].Value == field.Value {
			continue
		}
		change := providers.Change{Field: field.Name, From: old[i].Value, To: field.Value, Effect: field.Effect}
		step.Changes, texts = append(step.Changes, change), append(texts, change.String())
		if field.Effect == providers.Recreate {
			step.Verb = planner.Replace
		}
	}
	switch step.Reason = strings.Join(texts, ", "); {
	case step.Verb == planner.Replace:
		return []planner.Action{step, createClass(step.Name, want)}
	case len(texts) > 0:
		return []planner.Action{step}
	}
	return nil
}

func (s session) changeClass(ctx context.Context, a planner.Action) error {
	if a.Destroys() {
		return s.remove(ctx, classesPath+"/"+a.Name, a.Object.ID)
	}
	wanted, err := s.wantedClasses()
	if err != nil {
		return err
	}
	class := wanted[a.Name]
	meta := doc{"name": a.Name, "annotations": class.Metadata.Annotations}
	body := doc{"metadata": meta, "allowVolumeExpansion": class.AllowVolumeExpansion, "allowedTopologies": class.AllowedTopologies}
	if a.Verb == planner.Update {
		meta["uid"] = a.Object.ID
		return s.patch(ctx, classesPath+"/"+a.Name, body)
	}
	body["provisioner"], body["parameters"] = class.Provisioner, class.Parameters
	body["reclaimPolicy"], body["volumeBindingMode"] = class.ReclaimPolicy, class.VolumeBindingMode
	return s.send(ctx, request{method: http.MethodPost, path: classesPath, body: body})
}
