package openstack

import (
	"testing"

	"github.com/planctl/planctl/providers"
)

func FuzzParseMark(f *testing.F) {
	f.Add("planctl/1 fleet=acme cluster=edge set=worker node=edge-worker-0 suffix=-root a note")
	f.Add("planctl/1 fleet=acme cluster=edge name=a%20b")
	f.Fuzz(func(t *testing.T, text string) {
		mark, ok := parseMark(text)
		if !ok {
			return
		}
		written := markText(providers.Resource{Key: providers.Key{Name: mark.name}, Mark: mark.Mark})
		again, ok := parseMark(written)
		if !ok || again.Fleet != mark.Fleet || again.Cluster != mark.Cluster || again.Set != mark.Set || again.Node != mark.Node || again.name != mark.name {
			t.Errorf("%+v is written as %q and read back as %+v", mark, written, again)
		}
	})
}
