package kubeadm

import (
	"strings"
	"testing"
)

func FuzzRemovedAPIs(f *testing.F) {
	used := usedAPI("flow.k8s.io", "schemas", "", "1.32")
	f.Add(someMetrics)
	f.Add(someMetrics + used + usedAPI("", "things", "status", ""))
	f.Fuzz(func(t *testing.T, text string) {
		names, err := removedAPIs(strings.NewReader(text+"\n"+used), from131, to132)
		if err == nil && (len(names) == 0 || names[len(names)-1] != "schemas.v1beta1.flow.k8s.io") {
			t.Errorf("the last line is lost: %q", names)
		}
		if strings.ContainsFunc(strings.Join(names, ""), func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("these cannot be shown: %q", names)
		}
	})
}
