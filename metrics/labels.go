package metrics

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/reconcile"
)

// clusterLabels is the series with some labels of the plans beside its own.
func clusterLabels(names ...string) series {
	const help = "Always 1. The cluster's stage, and each of its labels as label_KEY."
	return gauge("cluster_labels", help, append([]string{"cluster", "stage"}, names...)...)
}

func (s *scrape) addLabels(clusters []reconcile.ClusterReport) {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c reconcile.ClusterReport) bool { return c.Spec == nil })
	all := map[string]string{}
	for _, c := range clusters {
		maps.Copy(all, c.Spec.Labels)
	}
	nameOf := labelNames(slices.Sorted(maps.Keys(all)))
	for _, c := range clusters {
		var names []string
		values := []string{c.Cluster, c.Spec.Stage}
		for key, value := range c.Spec.Labels {
			names, values = append(names, nameOf[key]), append(values, value)
		}
		s.add(clusterLabels(names...), 1, values...)
	}
}

var notInName = regexp.MustCompile(`\W`)

// labelNames gives each key a Prometheus name of its own. A key that is one as it stands keeps it.
// The others get a number where theirs is taken.
func labelNames(keys []string) map[string]string {
	names, taken := map[string]string{}, map[string]bool{}
	for _, key := range keys {
		taken[key] = true
	}
	for _, key := range keys {
		plain := notInName.ReplaceAllString(key, "_")
		name := plain
		for n := 2; name != key && taken[name]; n++ {
			name = plain + "_" + strconv.Itoa(n)
		}
		names[key], taken[name] = "label_"+name, true
	}
	return names
}
