package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	provisioner  = "cinder.csi.openstack.org"
	zoneLabel    = "topology.cinder.csi.openstack.org/zone"
	defaultClass = "storageclass.kubernetes.io/is-default-class"
)

func isDefault(c *storagev1.StorageClass) bool { return c.Annotations[defaultClass] == "true" }

// classFields are by the plan's names. Kubernetes cannot update those with the effect Recreate.
func classFields(c *storagev1.StorageClass) []providers.Field {
	var zones []string
	for _, term := range c.AllowedTopologies {
		for _, expression := range term.MatchLabelExpressions {
			zones = append(zones, expression.Values...)
		}
	}
	return []providers.Field{
		{Name: "provisioner", Value: c.Provisioner, Effect: providers.Recreate},
		{Name: "volume type", Value: c.Parameters["type"], Effect: providers.Recreate},
		{Name: "fsType", Value: c.Parameters["fstype"], Effect: providers.Recreate},
		{Name: "zone", Value: c.Parameters["availability"], Effect: providers.Recreate},
		{Name: "reclaimPolicy", Value: string(ptr.Deref(c.ReclaimPolicy, "")), Effect: providers.Recreate},
		{Name: "volumeBindingMode", Value: string(ptr.Deref(c.VolumeBindingMode, "")), Effect: providers.Recreate},
		{Name: "allowVolumeExpansion", Value: strconv.FormatBool(ptr.Deref(c.AllowVolumeExpansion, false)), Effect: providers.InPlace},
		{Name: "allowedTopologies", Value: fmt.Sprint(zones), Effect: providers.InPlace},
		{Name: "default", Value: strconv.FormatBool(isDefault(c)), Effect: providers.InPlace},
	}
}

// wantedClasses returns the plan's classes by name.
func (s session) wantedClasses() (map[string]*storagev1.StorageClass, error) {
	storage := s.cluster.Kubernetes.Storage
	if storage == nil {
		return nil, nil
	}
	var offered []string
	if catalog, ok := s.view.Home().Expander.(providers.VolumeCatalog); ok {
		offered = catalog.VolumeTypes()
	}
	planned, err := storage.Classes(offered)
	classes := map[string]*storagev1.StorageClass{}
	for _, plan := range planned {
		class := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{
				Name:        plan.Name,
				Annotations: map[string]string{markOwner: s.owner(), defaultClass: strconv.FormatBool(plan.Default)},
			},
			Provisioner:          provisioner,
			Parameters:           map[string]string{"type": plan.VolumeType, "fstype": storage.FSType, "availability": storage.Zone},
			ReclaimPolicy:        new(corev1.PersistentVolumeReclaimPolicy(storage.ReclaimPolicy)),
			VolumeBindingMode:    new(storagev1.VolumeBindingMode(storage.VolumeBindingMode)),
			AllowVolumeExpansion: new(storage.AllowVolumeExpansion),
		}
		if zones := storage.AllowedTopologies; len(zones) > 0 {
			class.AllowedTopologies = []corev1.TopologySelectorTerm{{
				MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zoneLabel, Values: zones}},
			}}
		}
		classes[plan.Name] = class
	}
	return classes, err
}

func (s *inspection) findClasses(ctx context.Context) {
	wanted, err := s.wantedClasses()
	if err != nil {
		s.fail("storage: %v", err)
		return
	}
	planned := len(wanted) > 0
	classes, _, err := kubeconfig.List[storagev1.StorageClass](ctx, s.storage.StorageClasses().List, metav1.ListOptions{})
	if err != nil {
		if planned {
			s.add(s.unchecked(kindStorageClass, s.view.Name, s.readFailed(err)))
		}
		return
	}
	for i := range classes {
		have := &classes[i]
		name, ours := have.Name, have.Annotations[markOwner] == s.owner()
		want, isWanted := wanted[name]
		delete(wanted, name)
		switch {
		case ours && isWanted:
			s.add(s.afterInstall(classActions(have, want)...)...)
		case ours:
			s.add(actionOn(planner.Delete, kindStorageClass, have.ObjectMeta, "no longer in the plan; its volumes stay"))
		case isWanted:
			s.add(report(kindStorageClass, name, "a class of this name is not planctl's", planner.HoldBlocked,
				"delete that class, or leave its volume type out of storage.volumeTypes"))
		case planned && isDefault(have):
			s.note("the storage class %s, which is not planctl's, is a default one too", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s.add(s.afterInstall(createClass(name, wanted[name]))...)
	}
}

func createClass(name string, class *storagev1.StorageClass) planner.Action {
	reason := "for the volume type " + class.Parameters["type"]
	if isDefault(class) {
		reason += ", as the default"
	}
	return action(planner.Create, kindStorageClass, name, reason)
}

func classActions(have, want *storagev1.StorageClass) []planner.Action {
	a := actionOn(planner.Update, kindStorageClass, have.ObjectMeta, "")
	var texts []string
	old := classFields(have)
	for i, field := range classFields(want) {
		if old[i].Value == field.Value {
			continue
		}
		change := providers.Change{Field: field.Name, From: old[i].Value, To: field.Value, Effect: field.Effect}
		a.Changes, texts = append(a.Changes, change), append(texts, change.String())
		if field.Effect == providers.Recreate {
			a.Verb = planner.Replace
		}
	}
	a.Reason = strings.Join(texts, ", ")
	switch {
	case a.Verb == planner.Replace:
		return []planner.Action{a, createClass(a.Name, want)}
	case len(texts) > 0:
		return []planner.Action{a}
	}
	return nil
}

// A classPatch is a merge patch of what Kubernetes can update. With the UID, no successor will do.
type classPatch struct {
	Metadata             metav1.ObjectMeta             `json:"metadata"`
	AllowVolumeExpansion *bool                         `json:"allowVolumeExpansion"`
	AllowedTopologies    []corev1.TopologySelectorTerm `json:"allowedTopologies"`
}

func (s session) changeClass(ctx context.Context, a planner.Action) error {
	classes := s.storage.StorageClasses()
	if a.Destroys() {
		return ignoreGone(classes.Delete(ctx, a.Name, onlyUID(a.Object.ID)))
	}
	wanted, err := s.wantedClasses()
	if err != nil {
		return err
	}
	class := wanted[a.Name]
	if class == nil {
		return errors.New("it is no longer in the plan")
	}
	if a.Verb == planner.Create {
		_, err = classes.Create(ctx, class, metav1.CreateOptions{})
		return err
	}
	class.UID = types.UID(a.Object.ID)
	patch, err := json.Marshal(classPatch{class.ObjectMeta, class.AllowVolumeExpansion, class.AllowedTopologies})
	if err != nil {
		return err
	}
	_, err = classes.Patch(ctx, a.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
