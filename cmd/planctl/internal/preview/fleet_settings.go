package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// stages compares stages by name, as one more in the middle would seem to change all after it.
func (p pair) stages(path string, was, is []schema.Stage) (found []difference) {
	if from, to := stageOrder(was), stageOrder(is); from != to {
		found = append(found, difference{path: path, text: from + " -> " + to})
	}
	for _, stage := range is {
		at := below(path, stage.Name)
		if i := slices.IndexFunc(was, func(old schema.Stage) bool { return old.Name == stage.Name }); i >= 0 {
			found = append(found, p.differences(at, was[i], stage)...)
			continue
		}
		text := fmt.Sprintf("is added, with soak %s, approval %t, concurrentRollouts %d", stage.Soak, stage.Approval, stage.ConcurrentRollouts)
		found = append(found, difference{path: at, text: text})
	}
	return found
}

func stageOrder(stages []schema.Stage) string {
	if len(stages) == 0 {
		return schema.Undeclared
	}
	var names []string
	for _, stage := range stages {
		names = append(names, stage.Name)
	}
	return "[" + strings.Join(names, " ") + "]"
}

// entries compares lists whose order means nothing.
func entries[T comparable](path string, was, is []T, word func(T) string) (found []difference) {
	for _, entry := range was {
		if !slices.Contains(is, entry) {
			found = append(found, difference{path: path, text: "loses " + word(entry)})
		}
	}
	for _, entry := range is {
		if !slices.Contains(was, entry) {
			found = append(found, difference{path: path, text: "gains " + word(entry)})
		}
	}
	return found
}

func freezeText(f schema.Freeze) string {
	const layout = "2006-01-02 15:04"
	text := fmt.Sprintf("%s until %s UTC", f.From.Format(layout), f.Until.Format(layout))
	if f.Reason != "" {
		text += " (" + f.Reason + ")"
	}
	return text
}

// shortDigest cuts one that names many clusters.
func shortDigest(digest string) string {
	const longest = 24
	if len(digest) <= longest {
		return digest
	}
	return fmt.Sprintf("%s... (%d characters)", digest[:longest], len(digest))
}

// clusterLabels shows the values, which the loader has held to a label's syntax.
func clusterLabels(path string, was, is map[string]string) (found []difference) {
	all := map[string]string{}
	maps.Copy(all, was)
	maps.Copy(all, is)
	value := func(labels map[string]string, key string) string {
		if text, stated := labels[key]; stated {
			return cmp.Or(text, `""`)
		}
		return schema.Undeclared
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if from, to := value(was, key), value(is, key); from != to {
			found = append(found, difference{path: below(path, key), text: from + " -> " + to})
		}
	}
	return found
}
