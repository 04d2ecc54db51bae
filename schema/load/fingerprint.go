package load

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A plan has two kinds of fingerprint. An exact one, such as Cluster.Hash or the value of an
// Input, covers the contents of secrets. Whoever sees it can test guesses of them, so it is
// stored and compared, and never shown. A public one covers only what is in the repository.

// unhashed are the fields of a cluster whose change voids no approval.
var unhashed = []string{"approve", "paused", "labels"}

// hashCluster covers what is declared and never a default, so that it outlasts an upgrade.
func hashCluster(p *clusterPlan) string {
	declared := []any{p.dir.fleet.Name, p.field.Digest(unhashed...)}
	for _, set := range p.cluster.Sets {
		// An input may stand for the content of a file, of which the plan has only the name.
		for _, input := range set.Machine.Inputs {
			if input.Value != schema.Undeclared {
				declared = append(declared, set.Name, input)
			}
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(encode(declared...))))
}

func hashClusterPublicly(p *clusterPlan) string {
	parts := []string{p.dir.fleet.Name, p.field.Digest(unhashed...)}
	for _, set := range p.cluster.Sets {
		parts = append(parts, set.Name, set.Machine.PublicHash)
	}
	return hashParts(append(parts, p.manifestHashes...))
}

// hashMachinePublicly takes the value of each input that holds no secret. One that does
// counts by what the plan states of it and by the public hashes of its files.
func hashMachinePublicly(p *setPlan) {
	machine := &p.set.Machine
	var parts []string
	for _, name := range schema.FileInputs {
		files := machine.FilesOf(name)
		if !slices.ContainsFunc(files, (*schema.File).IsPrivate) {
			continue
		}
		parts = append(parts, name)
		if field := p.inherit(name); field != nil {
			parts = append(parts, field.Digest())
		}
		for _, file := range files {
			parts = append(parts, file.PublicHash())
		}
	}
	for _, input := range machine.Inputs {
		if input.Value != schema.Undeclared && !slices.ContainsFunc(machine.FilesOf(input.Field), (*schema.File).IsPrivate) {
			parts = append(parts, input.Field, input.Value)
		}
	}
	machine.PublicHash = hashParts(parts)
}

func hashFiles(t *schema.Tree) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t.Files)) {
		from, _ := filepath.Rel(t.Path, name) // Both are paths from the same root.
		parts = append(parts, filepath.ToSlash(from), t.Files[name].PublicHash())
	}
	return hashParts(parts)
}

func hashParts(parts []string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
