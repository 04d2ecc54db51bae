package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Each add-on's workload and container have its name, and so has kube-proxy's ConfigMap.
const (
	kubeProxy = "kube-proxy"
	coreDNS   = "coredns"

	// markRestart is on kube-proxy's pods, and has the ID of the last change to their configuration.
	markRestart = "planctl/restarted-for"
)

// An addon is kube-proxy or CoreDNS, as the cluster has it.
type addon struct {
	name string
	rule imageRule
	live image
}

// applyAddons leaves the rollouts to Kubernetes.
func (c changing) applyAddons(ctx context.Context) error {
	config, _, err := c.readConfigMap(ctx, kubeadmConfig)
	if err != nil {
		return err
	}
	addons, err := c.readAddons(ctx, config)
	if err != nil {
		return err
	}
	for _, a := range addons {
		if err := c.applyAddon(ctx, a); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
	return c.editConfigMap(ctx, kubeadmConfig, func(config *corev1.ConfigMap) {
		delete(config.Annotations, markImages)
		config.Annotations[markAddons] = c.ID
	})
}

func (c changing) applyAddon(ctx context.Context, a addon) error {
	next, _ := a.rule.next(a.live)
	pods := applycorev1.PodTemplateSpec().WithSpec(applycorev1.PodSpec().WithContainers(applycorev1.Container().WithName(a.name).WithImage(next.String())))
	switch {
	case a.name == kubeProxy && c.concerns(schema.SettingProxy):
		text, err := c.documents.KubeProxyConfiguration(c.cluster)
		if err != nil {
			return err
		}
		if err := c.editConfigMap(ctx, kubeProxy, func(config *corev1.ConfigMap) { config.Data["config.conf"] = string(text) }); err != nil {
			return err
		}
		pods.WithAnnotations(map[string]string{markRestart: c.ID})
	case next == a.live:
		return nil
	}
	template, err := json.Marshal(pods)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec": {"template": %s}}`, template)
	if a.name == kubeProxy {
		_, err = c.apps.DaemonSets(metav1.NamespaceSystem).Patch(ctx, a.name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	} else {
		_, err = c.apps.Deployments(metav1.NamespaceSystem).Patch(ctx, a.name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// plannedAddons returns those that the change concerns, and that the plan has not disabled.
func (c changing) plannedAddons(former []string) (addons []addon) {
	either := c.concerns(schema.SettingVersion) || c.concerns(schema.SettingRepository)
	if (either || c.concerns(schema.SettingProxy)) && !c.documents.ProxyDisabled() {
		addons = append(addons, addon{name: kubeProxy, rule: imageRule{
			planned: proxyImage(c.version, c.cluster.ImageRepository), former: former,
		}})
	}
	if dns := c.documents.DNS(); (either || c.concerns(schema.SettingDNS)) && !dns.Disabled {
		addons = append(addons, addon{name: coreDNS, rule: imageRule{
			planned: coreDNSImage(c.version, c.cluster.ImageRepository, dns), former: former,
			forced: c.concerns(schema.SettingDNS) && dns.ImageRepository+dns.ImageTag != "", keepsNewer: dns.ImageTag == "",
		}})
	}
	return addons
}

// readAddons returns those of plannedAddons that the cluster has.
func (c changing) readAddons(ctx context.Context, config *corev1.ConfigMap) (addons []addon, err error) {
	for _, a := range c.plannedAddons(strings.Fields(config.Annotations[markImages])) {
		containers, err := c.readContainers(ctx, a.name)
		if unlessGone(err) != nil {
			return nil, fmt.Errorf("%s: %w", a.name, err)
		}
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == a.name }); i >= 0 {
			a.live = parseImage(containers[i].Image)
			addons = append(addons, a)
		}
	}
	return addons, nil
}

func (c changing) readContainers(ctx context.Context, name string) ([]corev1.Container, error) {
	if name == kubeProxy {
		set, err := c.apps.DaemonSets(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		return set.Spec.Template.Spec.Containers, err
	}
	deployment, err := c.apps.Deployments(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	return deployment.Spec.Template.Spec.Containers, err
}

// notesOnAddons tells of each image that the change leaves to a person. What fails here fails in its step too, and is told then.
func (s session) notesOnAddons(ctx context.Context, change *providers.SettingsChange, config *corev1.ConfigMap) (notes []string) {
	c, err := s.changing(change)
	if err != nil {
		return nil
	}
	addons, _ := c.readAddons(ctx, config)
	for _, a := range addons {
		if _, reason := a.rule.next(a.live); reason != "" {
			notes = append(notes, fmt.Sprintf("%s does not get the image %s: it has %s, and %s", a.name, a.rule.planned, a.live, reason))
		}
	}
	return notes
}
