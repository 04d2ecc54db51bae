package kubernetes

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestABackupsNodeIsNotTakenOverByALaterVMOfItsName(t *testing.T) {
	vm := providers.Object{Key: providers.Key{Name: "c-worker-0"}, ID: "id"}
	for _, c := range []struct {
		what, restores, mark string
		want                 bool
	}{
		{"from the backup", "c-ctlplane-1", "old", false},
		{"taken over before the backup", "c-ctlplane-1", "id", true},
		{"while the old voters still run", "", "old", true},
	} {
		record := new(providers.StoredRecord)
		record.Kubeadm.Restore = &providers.Restore{Node: c.restores}
		s := &inspection{session: session{view: planner.View{Sites: []planner.SiteView{{Name: "home", Record: record}}}}}
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: vm.Name, Annotations: map[string]string{markVM: c.mark}}}
		n.Status.NodeInfo.SystemUUID, n.Spec.ProviderID = "ID", "openstack:///old"
		if got := s.belongs(n, vm); got != c.want {
			t.Errorf("%s: belongs is %v", c.what, got)
		}
	}
}
