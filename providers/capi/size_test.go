package capi

import "testing"

func TestUsageIsUnknownOnlyWhileMachinesMayDiffer(t *testing.T) {
	w := newWorld(t)
	larger := []string{"worker: {replicas: 12}", `worker: {replicas: 10, flavor: "m1.xlarge", rootVolume: sizeGiB: 100}`}
	check := func(when string, wantNow int) {
		t.Helper()
		usage := w.plan(loadFleet(t, larger...), "").Usage[0]
		now, known := usage.Now.Cores.Value()
		cores, _ := usage.After.Cores.Value()
		disk, _ := usage.After.DiskGiB.Value()
		if known != (wantNow > 0) || known && now != wantNow || cores != 3*2+10*8 || disk != 3*40+10*100 {
			t.Errorf("%s, the usage is %+v", when, usage)
		}
	}
	check("before the change", 15*2)

	w.addRevision(statusDeployed, larger...)
	workers := &w.deployments[0]
	workers.Spec.Replicas, workers.Status.Replicas, workers.Status.UpdatedReplicas = 10, 12, 4
	check("during the rollout", 0)

	w.machines, workers.Status.Replicas, workers.Status.UpdatedReplicas = w.machines[:13], 10, 10
	check("after it", 3*2+10*8)
}
