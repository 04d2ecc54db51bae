package plans

template: kubernetes: {
	title:       "Kubernetes"
	description: "A cluster that planctl brings up with kubeadm."
	parameters: {
		image: {
			description: "An image with cloud-init, kubeadm, the kubelet and a container runtime"
			required:    true
		}
		version: {
			description: "The version of the image's kubeadm, such as 1.34.3"
			required:    true
		}
		cni: description: "The manifest or kustomize folder of the pod network"
		ctlplanes: {
			description: "The number of ctlplanes"
			choices: [1, 3, 5, 7]
			default: 3
		}
		workers: {
			description: "The number of workers; with none, pods run on the ctlplanes"
			default:     2
		}
	}
	cluster: {
		machine: {image: parameters.image.value, kubernetesVersion: parameters.version.value}
		kubeadm: cni: parameters.cni.value
		nodes: {
			ctlplane: {replicas: parameters.ctlplanes.value, cpus: 2, memoryMiB: 4096, diskGiB: 40}
			worker: {replicas: parameters.workers.value, cpus: 2, memoryMiB: 4096, diskGiB: 40}
		}
	}
}
