//go:build lab

package kubernetes_test

import (
	"fmt"
	"strings"
)

// crd is that of a cluster-wide kind that takes any fields.
func crd(group, kind string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: Cluster
  names: {kind: %[2]s, plural: %[3]ss}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, kind, strings.ToLower(kind))
}

func postInstall(w *world) {
	const widget, settings = "/apis/example.com/v1/widgets/first", "/api/v1/namespaces/shop/configmaps/settings"
	setSize := func(size int) {
		w.file("base/widget.yaml", fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: first}, size: %d}", size))
	}
	setSize(1)
	w.file("base/crd.yaml", crd("example.com", "Widget"))
	w.file("base/kustomization.yaml", "resources: [widget.yaml, crd.yaml]")
	w.file("addons/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	w.file("addons/kustomization.yaml", "resources: [../base, namespace.yaml]\ncommonAnnotations: {from: addons}")
	const good = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: shop}\ndata: {a: b}\n"
	w.file("a-last.yaml", good)
	w.plan(`postInstall: ["addons", "a-last.yaml"]`)

	w.create("c-ctlplane-0")
	w.diff(`^create manifest addons: adds CustomResourceDefinition widgets.example.com, Namespace shop, Widget first .*until the cluster is ready`)
	w.expect("nothing is applied to a cluster that is not ready", !w.api.Has("/api/v1/namespaces/shop"))
	w.join("c-ctlplane-0")
	w.converge()
	w.wrote("create manifest addons", "create manifest a-last.yaml")
	w.equal("the widget's annotation", w.api.Field(w, widget, "metadata", "annotations", "from"), "addons")
	w.expect("it was a server-side apply", strings.Contains(w.api.Field(w, settings, "metadata", "managedFields"), `"manager":"planctl","operation":"Apply"`))

	w.api.Patch(w, widget, `{"size": 9}`)
	setSize(2)
	w.file("a-last.yaml", "# Only the layout changes.\r\n"+strings.ReplaceAll(good, "\n", "\r\n"))
	w.diff(`\Aupdate manifest addons: changes Widget first\nc-ctlplane-0 is`)
	w.converge()
	w.equal("the widget's size", w.api.Field(w, widget, "size"), "2")

	// A change that fails half way is undone by reverting it, and its error quotes no secret.
	w.file("a-last.yaml", strings.Replace(good, "a: b", "a: c", 1)+"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 987654321}}")
	report := w.syncUntil(`^error: could not update manifest a-last.yaml: Secret s: `)
	w.expect("the error quotes no secret", !shows(report, "987654321"))
	w.equal("the half-applied value", w.api.Field(w, settings, "data", "a"), "c")
	w.file("a-last.yaml", good)
	w.converge()
	w.equal("the reverted value", w.api.Field(w, settings, "data", "a"), "b")
}

func storageClasses(w *world) {
	const classes = "/apis/storage.k8s.io/v1/storageclasses"
	w.Cleanup(func() { w.api.Delete(w, classes) })
	class := func(name string) string {
		var values []string
		for _, field := range []string{"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode", "allowVolumeExpansion", "allowedTopologies"} {
			values = append(values, w.api.Field(w, classes+"/"+name, field))
		}
		return strings.Join(append(values, w.api.Field(w, classes+"/"+name, "metadata", "annotations", "storageclass.kubernetes.io/is-default-class")), " ")
	}
	w.plan(`storage: defaultVolumeType: "standard"`)
	w.build("c-ctlplane-0")
	w.equal("standard", class("standard"), `cinder.csi.openstack.org {"availability":"nova","fstype":"ext4","type":"standard"} Retain WaitForFirstConsumer true  true`)
	w.equal("fast", class("fast"), `cinder.csi.openstack.org {"availability":"nova","fstype":"ext4","type":"fast"} Retain WaitForFirstConsumer true  false`)

	const updatable = `volumeTypes: ["fast"], allowVolumeExpansion: false, allowedTopologies: ["az2", "az1"]`
	uid := w.api.Field(w, classes+"/fast", "metadata", "uid")
	w.plan(`storage: {%s}`, updatable)
	w.diff(`^update storage-class fast: allowVolumeExpansion true -> false, .*default false -> true`, `^delete storage-class standard`)
	w.converge()
	w.equal("the UID after an update", w.api.Field(w, classes+"/fast", "metadata", "uid"), uid)

	w.plan(`storage: {%s, reclaimPolicy: "Delete", volumeBindingMode: "Immediate", fsType: "xfs", zone: "az1"}`, updatable)
	w.diff(`^replace storage-class fast: fsType ext4 -> xfs, zone nova -> az1, reclaimPolicy Retain -> Delete, volumeBindingMode`)
	w.converge()
	w.equal("fast", class("fast"), `cinder.csi.openstack.org {"availability":"az1","fstype":"xfs","type":"fast"} Delete Immediate false `+
		`[{"matchLabelExpressions":[{"key":"topology.cinder.csi.openstack.org/zone","values":["az1","az2"]}]}] true`)

	w.plan(`storage: defaultVolumeType: "gold"`)
	w.expect("a wrong type deletes no class", !shows(w.diff(`^error: storage: there is no volume type "gold"`), "^delete"))
	w.api.Create(w, classes, `{metadata: {name: standard}, provisioner: example.com/theirs}`)
	w.plan(`storage: {}`)
	w.sync()
	w.diff(`^report storage-class standard: a class of this name is not planctl's`)
	w.equal("the foreign class", w.api.Field(w, classes+"/standard", "provisioner"), "example.com/theirs")
}
