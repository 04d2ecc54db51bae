package capi

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/schema"
)

// storageAddons returns the values under addons that give the cluster its storage classes.
func storageAddons(storage *schema.Storage, classes []schema.StorageClass) doc {
	cinder, others, manifests := doc{"defaultStorageClass": doc{"enabled": false}}, []doc{}, doc{}
	for _, class := range classes {
		values := doc{
			"name": class.Name, "volumeType": class.VolumeType, "availabilityZone": storage.Zone, "fstype": storage.FSType,
			"reclaimPolicy": storage.ReclaimPolicy, "allowVolumeExpansion": storage.AllowVolumeExpansion, "volumeBindingMode": storage.VolumeBindingMode,
		}
		switch {
		case len(storage.AllowedTopologies) > 0:
			// The chart misindents its own value for these, and then does not render.
			manifests[class.Name+".yaml"] = string(mustJSON(classManifest(storage, class)))
		case class.Default:
			values["enabled"], values["isClusterDefault"] = true, true
			cinder["defaultStorageClass"] = values
		default:
			others = append(others, values)
		}
	}
	cinder["additionalStorageClasses"] = others
	addons := doc{"openstack": doc{"csiCinder": cinder}}
	if len(manifests) > 0 {
		addons["custom"] = doc{"storage-classes": doc{"kind": "Manifests", "spec": doc{"namespace": "openstack-system", "manifests": manifests}}}
	}
	return addons
}

func classManifest(storage *schema.Storage, class schema.StorageClass) doc {
	return doc{
		"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "cinder.csi.openstack.org",
		"metadata":      metav1.ObjectMeta{Name: class.Name, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": strconv.FormatBool(class.Default)}},
		"parameters":    doc{"type": class.VolumeType, "fstype": storage.FSType, "availability": storage.Zone},
		"reclaimPolicy": storage.ReclaimPolicy, "allowVolumeExpansion": storage.AllowVolumeExpansion, "volumeBindingMode": storage.VolumeBindingMode,
		"allowedTopologies": []doc{{"matchLabelExpressions": []doc{{"key": "topology.cinder.csi.openstack.org/zone", "values": storage.AllowedTopologies}}}},
	}
}
