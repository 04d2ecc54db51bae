package report

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/adoption"
	"github.com/planctl/planctl/schema"
)

func TestAnAdoptionShowsWhichOfThePlansDisksEachBecomes(t *testing.T) {
	set := &schema.NodeSet{Name: "worker", Machine: schema.Machine{Disks: []schema.Disk{{Name: "data", Keep: true}, {Name: "scratch"}}}}
	disk := func(name, as string) providers.TakenDisk {
		return providers.TakenDisk{Part: providers.Part{Named: providers.Named{Name: name}}, As: as}
	}
	takeover := providers.Takeover{Mark: providers.Mark{Set: "worker"}, Disks: []providers.TakenDisk{disk("a", "data"), disk("b", "scratch")}}
	proposal := adoption.Proposal{Cluster: &schema.Cluster{Sets: []*schema.NodeSet{set}}, Matches: []adoption.Match{{Takeover: takeover}}}

	const want = "disk a (the plan's data, with keep), disk b (the plan's scratch)\n"
	if shown := Adoption(proposal, false); !strings.Contains(shown, want) {
		t.Errorf("the match is shown as:\n%s", shown)
	}
}

func TestAReleaseSaysWhatToSaveOfTheKeys(t *testing.T) {
	for kind, want := range map[providers.Kind]bool{providers.KindKeys: true, providers.KindNode: false} {
		release := adoption.Release{Items: []adoption.Item{{Object: providers.Object{Key: providers.Key{Kind: kind}}}}}
		if shown := Release(release, false); strings.Contains(shown, "planctl kubeconfig") != want {
			t.Errorf("the release of a %s is shown as:\n%s", kind, shown)
		}
	}
}
