package autoscaler

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A template errs on the small side, or a pod that just fits it would get one useless node after another.
const (
	// guestPercent of a VM's memory is left by its kernel, and rootPercent of its disk by the system and the kubelet's threshold.
	guestPercent, rootPercent = 94, 80
	// reservedMiB is the kubelet's threshold. OpenShift keeps back the other two as well.
	reservedMiB, openShiftMiB, openShiftMilliCores = 100, 1024, 500
	maxPods                                        = 110
)

// template returns the Node that the set's next VM would become.
func (g group) template() (*corev1.Node, error) {
	var size providers.NodeSize
	if i := slices.IndexFunc(g.cluster.Sets, func(s planner.SetStatus) bool { return s.Name == g.set.Name }); i >= 0 {
		size = g.cluster.Sets[i].Size
	}
	if size.VM.Cores.N == 0 || size.VM.MemoryMiB.N == 0 {
		return nil, status.Errorf(codes.Unavailable, "the size of a node of %s is not known; planctl diff says why", g.set.Name)
	}
	milliCores, memoryMiB, rootGiB := size.VM.Cores.N*1000, size.VM.MemoryMiB.N*guestPercent/100, g.rootGiB(size)
	capacity := resources(milliCores, memoryMiB, rootGiB<<10)
	if g.cluster.OpenShift != nil {
		milliCores, memoryMiB = milliCores-openShiftMilliCores, memoryMiB-openShiftMiB
	}
	name := g.cluster.Cluster + "-" + g.set.Name + "-template"
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: g.labels(name)},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: resources(milliCores, memoryMiB-reservedMiB, rootGiB<<10*rootPercent/100),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, taint := range g.set.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return node, nil
}

func (g group) rootGiB(size providers.NodeSize) int {
	machine := g.set.Machine
	if machine.RootVolume != nil {
		return machine.RootVolume.SizeGiB
	}
	root := size.VM.DiskGiB.N
	for _, disk := range machine.Disks {
		if !slices.ContainsFunc(size.Volumes, func(v providers.Disk) bool { return v.Name == disk.Name }) {
			root -= disk.SizeGiB
		}
	}
	return root
}

func resources(milliCores, memoryMiB, diskMiB int) corev1.ResourceList {
	bytes := func(mib int) resource.Quantity {
		return *resource.NewQuantity(int64(max(mib, 0))<<20, resource.BinarySI)
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(max(milliCores, 0)), resource.DecimalSI),
		corev1.ResourceMemory: bytes(memoryMiB), corev1.ResourceEphemeralStorage: bytes(diskMiB),
		corev1.ResourcePods: *resource.NewQuantity(maxPods, resource.DecimalSI),
	}
}

// labels takes the nodes for amd64, unless the set's own say otherwise.
func (g group) labels(name string) map[string]string {
	labels := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if g.cluster.OpenShift != nil {
		labels["node-role.kubernetes.io/"+string(schema.RoleWorker)] = ""
	}
	if zones := g.set.Machine.Zones; len(zones) == 1 {
		labels[corev1.LabelTopologyZone] = zones[0]
	}
	maps.Copy(labels, g.set.Labels)
	return labels
}
