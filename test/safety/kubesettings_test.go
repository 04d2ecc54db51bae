package safety

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/providers"
)

// This file is what kubeadm keeps in a cluster for the nodes that join later, and what each API server tells of itself.

const (
	configMapsPath = "/api/v1/namespaces/kube-system/configmaps/"
	proxyPath      = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	dnsPath        = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"

	// imagePrefix and a version name the image with that kubeadm. Every other has imageVersion.
	imagePrefix     = "kube-"
	certificateLife = 365 * 24 * time.Hour
)

// dnsTags has kubeadm's CoreDNS by minor version.
var dnsTags = map[int]string{34: "v1.12.1", 35: "v1.13.1", 36: "v1.14.2"}

func minorOf(version string) (minor int) {
	_, err := fmt.Sscanf(version, "1.%d.", &minor)
	must(err)
	return minor
}

// stockImages gives the cloud those that a plan names. It is called with the world locked.
func (w *world) stockImages(p plan) {
	for _, name := range []string{p.VoterImage, p.WorkerImage} {
		if version, ok := strings.CutPrefix(name, imagePrefix); ok && w.kube.images[version] == "" {
			w.kube.images[version] = w.cloud.AddImage(name)
		}
	}
}

func (k *kube) versionOfImage(id string) string {
	for version, known := range k.images {
		if known == id {
			return version
		}
	}
	return imageVersion
}

// settings are the documents that kubeadm keeps in ConfigMaps.
type settings struct{ cluster, kubelet, proxy string }

func settingsIn(documents string) (s settings) {
	for document := range strings.SplitSeq(documents, "---\n") {
		for kind, field := range map[string]*string{"Cluster": &s.cluster, "Kubelet": &s.kubelet, "KubeProxy": &s.proxy} {
			if strings.Contains(document, "kind: "+kind+"Configuration") {
				*field = document
			}
		}
	}
	return s
}

var versionPattern = regexp.MustCompile(`(?m)^kubernetesVersion: "?v?([\d.]+)`)

// version is that of the control plane which kubeadm makes from them.
func (s settings) version() string { return versionPattern.FindStringSubmatch(s.cluster)[1] }

func (a *kubeAPI) settings() settings {
	read := func(name, key string) string { return a.objects[configMapsPath+name].(*corev1.ConfigMap).Data[key] }
	return settings{read("kubeadm-config", "ClusterConfiguration"), read("kubelet-config", "kubelet"), read("kube-proxy", "config.conf")}
}

// upload replaces what a backup has brought, annotations and all.
func (a *kubeAPI) upload(s settings) {
	a.put(configMapsPath+"kubeadm-config", &corev1.ConfigMap{Data: map[string]string{"ClusterConfiguration": s.cluster}})
	a.put(configMapsPath+"kubelet-config", &corev1.ConfigMap{Data: map[string]string{"kubelet": s.kubelet}})
	a.put(configMapsPath+"kube-proxy", &corev1.ConfigMap{Data: map[string]string{"config.conf": s.proxy}})
	pods := func(name, image string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: "registry.k8s.io/" + image}}}}
	}
	a.put(proxyPath, &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: pods("kube-proxy", "kube-proxy:v"+s.version())}})
	a.put(dnsPath, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: pods("coredns", "coredns/coredns:"+dnsTags[minorOf(s.version())])}})
}

func tagOf(pods corev1.PodTemplateSpec) string {
	_, tag, _ := strings.Cut(pods.Spec.Containers[0].Image, ":")
	return tag
}

func (a *kubeAPI) proxyVersion() string {
	return strings.TrimPrefix(tagOf(a.objects[proxyPath].(*appsv1.DaemonSet).Spec.Template), "v")
}

func (a *kubeAPI) dnsTag() string {
	return tagOf(a.objects[dnsPath].(*appsv1.Deployment).Spec.Template)
}

// readSettings is the start of a join, which takes no notice of any settings in its user data.
func (w *world) readSettings(j *joiner) string {
	j.settings = w.kube.api.settings()
	if cluster := j.settings.version(); minorOf(cluster) != minorOf(j.image) {
		w.violate("%s, with kubeadm %s, is let into a cluster of %s", j.name, j.image, cluster)
		return "kubeadm join: this version of kubeadm does not support the cluster's"
	}
	return ""
}

// apiServers is one process's way to that of each voter.
type apiServers struct{ *process }

func (s apiServers) ask(vm providers.Object) (joiner, error) {
	w := s.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.snapshot().isReady(vm.ID) || !w.kube.api.answers || w.blind.Load() {
		return joiner{}, errRefused
	}
	return *w.kube.joiners[vm.ID], nil
}

func (s apiServers) Certificate(_ context.Context, vm providers.Object) (*x509.Certificate, error) {
	j, err := s.ask(vm)
	return &x509.Certificate{NotBefore: j.certified, NotAfter: j.certified.Add(certificateLife)}, err
}

func (s apiServers) Metrics(_ context.Context, vm providers.Object) (io.ReadCloser, error) {
	j, err := s.ask(vm)
	return io.NopCloser(strings.NewReader(cmp.Or(j.metrics, "apiserver_request_total 1\n"))), err
}

// useRemovedAPI has a client ask one API server for a resource that a release drops.
func (w *world) useRemovedAPI(node, resource, release string) {
	id := w.id(node)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kube.joiners[id].metrics += fmt.Sprintf(
		`apiserver_requested_deprecated_apis{group="example.k8s.io",removed_release=%q,resource=%q,subresource="",version="v1beta1"} 1`+"\n", release, resource)
}
