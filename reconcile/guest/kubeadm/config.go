package kubeadm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedrbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/planctl/planctl/schema"
)

const clusterKey = "ClusterConfiguration"

// applyConfig writes what a joining kubeadm reads. That fills in its own defaults, as kubeadm init would have.
func (c changing) applyConfig(ctx context.Context) error {
	cluster, err := c.documents.ClusterConfiguration(c.cluster, c.version.String())
	if err != nil {
		return err
	}
	if c.concerns(schema.SettingVersion) {
		if err := c.bindKubeletClient(ctx); err != nil {
			return err
		}
	}
	if c.concerns(schema.SettingKubelet) {
		if err := c.writeKubeletConfig(ctx); err != nil {
			return err
		}
	}
	return c.editConfigMap(ctx, kubeadmConfig, func(config *corev1.ConfigMap) {
		if slices.ContainsFunc(c.Fields, schema.IsAddonSetting) {
			// Those of a change that never got to its add-ons stay listed.
			images := append(strings.Fields(config.Annotations[markImages]), imagesOf(config.Data[clusterKey])...)
			config.Annotations[markImages] = strings.Join(slices.Compact(slices.Sorted(slices.Values(images))), " ")
		}
		if config.Data[clusterKey] == "" || slices.ContainsFunc(c.Fields, isInClusterConfiguration) {
			config.Data[clusterKey] = string(cluster)
		}
		config.Annotations[markConfig] = c.ID
	})
}

// isInClusterConfiguration leaves out the proxy's one field there, which no joining kubeadm reads.
func isInClusterConfiguration(setting string) bool {
	return setting != schema.SettingKubelet && setting != schema.SettingProxy
}

func (c changing) writeKubeletConfig(ctx context.Context) error {
	kubelet, err := c.documents.KubeletConfiguration()
	if err != nil {
		return err
	}
	return c.editConfigMap(ctx, "kubelet-config", func(config *corev1.ConfigMap) { config.Data["kubelet"] = string(kubelet) })
}

// bindKubeletClient lets new API servers reach the kubelets, and so planctl reach etcd. Their certificate has no
// group from 1.37 on, and in late patches of earlier minors. Before, it had more rights than these.
//
// kubeadm's other bindings are all in 1.30. Without that of AdminGroup, planctl could not get here.
func (c changing) bindKubeletClient(ctx context.Context) error {
	rbac, err := typedrbacv1.NewForConfigAndClient(c.api.Config, c.api.HTTP)
	if err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:apiserver-kubelet-client"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:kubelet-api-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "kube-apiserver-kubelet-client"}},
	}
	if _, err := rbac.ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the ClusterRoleBinding %s: %w", binding.Name, err)
	}
	return nil
}
