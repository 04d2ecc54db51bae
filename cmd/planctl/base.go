package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/collection"
	"github.com/planctl/planctl/cmd/planctl/internal/preview"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/schema/load"
)

// diffWithBase compares the plans with those of a revision. It opens no site.
func (p plans) diffWithBase(cmd *cobra.Command, revision string, output *choice) error {
	source, err := load.OpenDir(p.dir)
	if err != nil {
		return err
	}
	commit, dir, err := gitsource.ReadRevision(cmd.Context(), p.dir, revision)
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	// The root of the plans, where cue.mod is, may lie below that of the checkout.
	root := dir
	if source.Dir != "." {
		root = path.Clean(strings.TrimSuffix(dir, source.Dir))
	}
	files, err := fs.Sub(commit.FS, root)
	if err != nil {
		return err
	}
	base := preview.Side{Source: load.Source{FS: files, Dir: source.Dir, Prefix: source.Prefix, Fetch: collection.UserCache().Fetch}}
	base.Fleet = (&load.Loader{Secrets: p.secrets}).Load(cmd.Context(), base.Source)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	// A change that takes a label away, or a whole cluster, concerns those who select by it.
	if p.only, err = selectionOf(cmd).Resolve(selection.Candidates(base.Fleet, p.Fleet)); err != nil {
		return err
	}
	result := report.Comparison{
		Comparison: preview.Revisions(base, preview.Side{Source: source, Fleet: p.Fleet}, p.only, time.Now()),
		Fleet:      p.Fleet, Base: commit.Hash,
	}
	// A base that is invalid is only a warning. One that was not read whole is not known at all.
	if err := commit.FS.Err(); err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	for _, name := range p.unplanned() {
		if base.Fleet.Cluster(name) == nil {
			return p.unknownCluster(name)
		}
	}
	text := result.Diff
	if output.value == "markdown" {
		text = func(bool) string { return result.Markdown() }
	}
	var status error
	if result.Failed() {
		status = errReported
	} else if !result.Empty() {
		status = errUnfinished
	}
	return cmp.Or(show(cmd, output, result.Document(), text), status)
}
