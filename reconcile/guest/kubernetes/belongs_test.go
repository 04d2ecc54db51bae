package kubernetes

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
)

func TestWhichNodeBelongsToAVM(t *testing.T) {
	created := time.Unix(1900000000, 0)
	vm := providers.Object{Key: providers.Key{Name: "c-worker-0"}, ID: "id", Created: created}
	for _, c := range []struct {
		what, uuid, mark, providerID string
		after, skew                  time.Duration
		want                         bool
	}{
		{what: "an old Node that this VM's kubelet took over", uuid: "ID", mark: "old", after: -time.Hour, want: true},
		{what: "marked as this VM's", uuid: "hardware", mark: "id", after: -time.Hour, want: true},
		{what: "marked as another's", mark: "old", after: time.Hour},
		{what: "Nova's provider ID", providerID: "openstack://region/id", after: -time.Hour, want: true},
		{what: "another instance", providerID: "openstack:///old", after: time.Hour},
		{what: "another UUID, and younger than the VM", uuid: "hardware", after: time.Minute, want: true},
		{what: "another UUID, and as old", uuid: "old"},
		{what: "older than the VM", after: -time.Minute},
		{what: "younger only by a fast clock", uuid: "old", after: time.Minute, skew: time.Hour},
	} {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: vm.Name, CreationTimestamp: metav1.NewTime(created.Add(c.after)), Annotations: map[string]string{markVM: c.mark}}}
		n.Status.NodeInfo.SystemUUID, n.Spec.ProviderID = c.uuid, c.providerID
		if got := (&inspection{skew: c.skew}).belongs(n, vm); got != c.want {
			t.Errorf("%s: belongs is %v", c.what, got)
		}
	}
}
