package adoption_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
)

func TestTheHistoryTellsOfAdoptionAndRelease(t *testing.T) {
	w := newWorld(t)
	w.must(w.adopt())
	w.must(w.release())
	entries, err := reconcile.New(reconcile.Options{Open: w.open}).Diff(t.Context(), w.revision()).Clusters[0].Sighting.History()
	w.must(err)
	var told []string
	for _, e := range entries {
		i := slices.IndexFunc(e.Done, func(t providers.Tally) bool { return t.Kind == providers.KindNode })
		told = append(told, fmt.Sprintf("%s %d%s", e.Done[i].Verb, e.Done[i].Count, e.Progress))
	}
	if want := []string{"released 2", "adopted 2"}; !slices.Equal(told, want) {
		t.Errorf("the history is %q, want %q", told, want)
	}
}
