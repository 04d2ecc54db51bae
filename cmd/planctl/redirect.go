package main

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/collection"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// plansAroundOutput is for a command that prints a plan. With "> x.cue" the shell has made an empty
// file among the plans in dir, which is an error to any other reader. It returns those plans, in
// which that one file states nothing, or nil if the output goes elsewhere.
func plansAroundOutput(cmd *cobra.Command, dir string) *schema.Fleet {
	out, isFile := cmd.OutOrStdout().(*os.File)
	if !isFile {
		return nil
	}
	output, err := out.Stat()
	if err != nil || !output.Mode().IsRegular() || output.Size() > 0 {
		return nil
	}
	source, err := load.OpenDir(dir)
	if err != nil || !hasPlans(source.FS, source.Dir) {
		return nil
	}
	name := findPlanFile(source, output)
	if name == "" {
		return nil
	}
	source.FS, source.Fetch = blankPlan{source.FS.(folderFS), name}, collection.UserCache().Fetch
	return new(load.Loader).Load(cmd.Context(), source)
}

// hasPlans reports whether a folder, or one above it, has a .cue file with content. It spares
// a search of a folder that merely is the current one.
func hasPlans(files fs.FS, dir string) bool {
	entries, _ := fs.ReadDir(files, dir) // What cannot be read shows no plans.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := fs.Stat(files, path.Join(dir, entry.Name()))
		return path.Ext(entry.Name()) == ".cue" && err == nil && info.Size() > 0
	}) || dir != "." && hasPlans(files, path.Dir(dir))
}

// findPlanFile returns the name that a file has among a source's .cue files, or "".
func findPlanFile(source load.Source, file fs.FileInfo) (found string) {
	_ = fs.WalkDir(source.FS, source.Dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && name != source.Dir && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".cue" {
			return nil
		}
		info, err := fs.Stat(source.FS, name)
		if err == nil && os.SameFile(info, file) {
			found = name
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// folderFS is what load.OpenDir gives.
type folderFS interface {
	fs.StatFS
	fs.ReadLinkFS
}

// A blankPlan is a folder in which one file reads as a plan that states nothing.
type blankPlan struct {
	folderFS
	name string
}

func (b blankPlan) Open(name string) (fs.File, error) {
	if name == b.name {
		return fstest.MapFS{name: {Data: []byte("package plans\n")}}.Open(name)
	}
	return b.folderFS.Open(name)
}
