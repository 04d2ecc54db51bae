package kubeadm

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// kubeadm upgrade never runs, so a SettingsChange does its cluster-wide work, in the steps of config.go and addons.go.
// The last write of each notes the change's ID on kubeadm-config. The annotations are a stored format.
const (
	kubeadmConfig = "kubeadm-config"

	markConfig = "planctl/config-applied"
	markAddons = "planctl/addons-applied"
	// markImages lists, between the two steps, the add-ons' images by the settings from before.
	markImages = "planctl/former-images"
)

// A changing is a SettingsChange, with the plan that it brings.
type changing struct {
	session
	*providers.SettingsChange
	version schema.KubernetesVersion
	// documents is nil where the plan has no kubeadm.config.
	documents *kubeadmconfig.Documents
	cluster   kubeadmconfig.Cluster
	apps      *typedappsv1.AppsV1Client
}

func (s session) changing(change *providers.SettingsChange) (c changing, err error) {
	c = changing{session: s, SettingsChange: change, cluster: boot.KubeadmCluster(s.view.Cluster, s.view.State().API)}
	if c.apps, err = typedappsv1.NewForConfigAndClient(s.api.Config, s.api.HTTP); err != nil {
		return c, err
	}
	var ok bool
	if c.version, ok = plannedVersion(s.view.Cluster); !ok {
		return c, fmt.Errorf("the plan gives the ctlplanes no %s", schema.SettingVersion)
	}
	file := s.view.Cluster.Kubeadm.Config
	if file == nil {
		return c, nil
	}
	data, err := file.Bytes()
	if err != nil {
		return c, err
	}
	if c.documents, err = kubeadmconfig.Parse(data); err != nil {
		return c, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

func plannedVersion(cluster *schema.Cluster) (version schema.KubernetesVersion, ok bool) {
	for _, set := range cluster.Sets {
		if set.Role == schema.RoleCtlplane {
			return schema.ParseKubernetesVersion(set.Machine.KubernetesVersion)
		}
	}
	return version, false
}

func (c changing) concerns(setting string) bool { return slices.Contains(c.Fields, setting) }

func (s session) applyChange(ctx context.Context, action planner.Action) error {
	c, err := s.changing(action.SettingsChange)
	if err != nil {
		return err
	}
	if action.Kind == planner.KindConfig {
		return c.applyConfig(ctx)
	}
	return c.applyAddons(ctx)
}

// inspectChange returns how far the record's change has got, if it has one.
func (s session) inspectChange(ctx context.Context) (found planner.GuestState) {
	change := s.view.State().Kubeadm.Change
	if change == nil {
		return found
	}
	config, _, err := s.readConfigMap(ctx, kubeadmConfig)
	if err != nil {
		found.Unchecked = []string{"the change of kubeadm's settings cannot be followed: " + kubeconfig.Brief(err)}
		return found
	}
	found.Applied = &planner.Applied{Config: config.Annotations[markConfig], Addons: config.Annotations[markAddons]}
	if found.Applied.Config == change.ID && slices.ContainsFunc(change.Fields, schema.IsAddonSetting) {
		found.Notes = s.notesOnAddons(ctx, change, config)
	}
	return found
}

// readConfigMap returns an empty one for one that does not exist. Its maps are not nil.
func (s session) readConfigMap(ctx context.Context, name string) (config *corev1.ConfigMap, exists bool, err error) {
	config, err = s.core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		config = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	} else if err != nil {
		return nil, false, err
	}
	if config.Data == nil {
		config.Data = map[string]string{}
	}
	if config.Annotations == nil {
		config.Annotations = map[string]string{}
	}
	return config, err == nil, nil
}

// editConfigMap makes one write, which fails if another has come since its read.
func (s session) editConfigMap(ctx context.Context, name string, edit func(*corev1.ConfigMap)) error {
	config, exists, err := s.readConfigMap(ctx, name)
	if err == nil {
		edit(config)
		if maps := s.core.ConfigMaps(metav1.NamespaceSystem); exists {
			_, err = maps.Update(ctx, config, metav1.UpdateOptions{})
		} else {
			_, err = maps.Create(ctx, config, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("the ConfigMap %s: %w", name, err)
	}
	return nil
}
