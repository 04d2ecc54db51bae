package openstack

import (
	"encoding/json"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func TestWhatAServerTakes(t *testing.T) {
	const flavor = `"flavor": {"original_name": "io", "vcpus": 4, "ram": 8192, "disk": 40, "ephemeral": 100}`
	withoutRootVolume := providers.Mark{Inputs: []schema.Input{{Field: "rootVolume", Value: schema.Undeclared}}}
	diskless := providers.KnownSize(1, 512, 0)
	diskless.DiskGiB.Unknown = "image i1"
	for name, c := range map[string]struct {
		server string
		mark   providers.Mark
		want   providers.Size
	}{
		"from an image":         {`"image": {"id": "i1"}, ` + flavor, providers.Mark{}, providers.KnownSize(4, 8192, 140)},
		"from a volume":         {`"image": "", ` + flavor, providers.Mark{}, providers.KnownSize(4, 8192, 100)},
		"its image is hidden":   {`"image": "", ` + flavor, withoutRootVolume, providers.KnownSize(4, 8192, 140)},
		"a flavor with no disk": {`"image": {"id": "i1"}, "flavor": {"vcpus": 1, "ram": 512}`, providers.Mark{}, diskless},
		"its cell is down":      {`"status": "UNKNOWN"`, providers.Mark{}, providers.UnknownSize("node a")},
	} {
		var vm server
		if err := json.Unmarshal([]byte("{"+c.server+"}"), &vm); err != nil {
			t.Fatal(err)
		}
		if o := (providers.Object{Key: nodeKey("a"), Size: vm.takes(c.mark)}); o.Takes() != c.want {
			t.Errorf("%s: it takes %+v, want %+v", name, o.Takes(), c.want)
		}
	}
}

func TestAListedFlavorTellsItsEphemeralDisk(t *testing.T) {
	var f flavor
	err := json.Unmarshal([]byte(`{"vcpus": 4, "ram": 8192, "disk": 40, "swap": "", "OS-FLV-EXT-DATA:ephemeral": 100}`), &f)
	if got := f.takes("i1", false); got != providers.KnownSize(4, 8192, 140) || err != nil {
		t.Errorf("a server of it takes %+v, %v", got, err)
	}
}
