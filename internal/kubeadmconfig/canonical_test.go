package kubeadmconfig_test

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/kubeadmconfig"
)

// Whatever a patch holds, the free part of its name does not count.
func FuzzCanonicalPatch(f *testing.F) {
	for _, seed := range []string{"spec: {priority: 1}", "\ufeffa: &x [yes]\r\nb: *x\r\n", "a: &x {b: *x}", "a: 1\n---\nb: 2", "[]: 1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		text, err := kubeadmconfig.CanonicalPatch("etcd.yaml", []byte(content))
		if err != nil {
			return
		}
		if !strings.HasPrefix(text, "etcd strategic ") {
			t.Errorf("%q gives %q", content, text)
		}
		if renamed, _ := kubeadmconfig.CanonicalPatch("etcd1+strategic.json", []byte(content)); renamed != text {
			t.Errorf("%q gives %q, and under another name %q", content, text, renamed)
		}
	})
}
