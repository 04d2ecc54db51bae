package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/gitsource"
)

// A checkout is the folder whose commit is waited for.
type checkout struct {
	dir string
	// commit is empty outside Git.
	commit string
	// whereabouts says why a daemon may lack it.
	whereabouts func() string
}

func readCheckout(dir string) (checkout, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return checkout{}, fmt.Errorf("%s is no folder; give the checkout of the plans, and the daemon's URL with --server", dir)
	}
	head, err := gitsource.Head(dir)
	if err != nil {
		return checkout{}, fmt.Errorf("the commit of %s cannot be read: %w", dir, err)
	}
	return checkout{dir: dir, commit: head.Hash, whereabouts: sync.OnceValue(func() string { return whereabouts(dir, head.Hash) })}, nil
}

func whereabouts(dir, commit string) string {
	branches, err := gitsource.RemoteBranches(dir, commit)
	if err != nil || len(branches) == 0 {
		return "push or merge it there"
	}
	maps.DeleteFunc(branches, func(_ string, has bool) bool { return !has })
	if len(branches) == 0 {
		return "it has not been pushed, as far as this checkout knows"
	}
	return "it is on " + someOf(slices.Sorted(maps.Keys(branches))) + ", as far as this checkout knows"
}

// warning says in what way the wait is for something else than the folder holds, if it is.
func (c checkout) warning(ctx context.Context, answer report.Answer) string {
	text := ""
	switch {
	case c.commit == "" && answer.Follows != "":
		text = c.dir + " has no commit, so this waits for the newest of " + answer.Where()
	case c.commit != "" && answer.Commit == "":
		text = answer.Where() + " is outside Git, so this waits for what it holds now, whichever commit that came from"
	case answer.Follows != "":
		// The commit is waited for all the same, so a failure to compare is no error.
		if files, _ := gitsource.Uncommitted(ctx, c.dir, ".cue"); len(files) > 0 {
			text = "the daemon does not see what is not committed: " + someOf(files)
		}
	}
	if text == "" {
		return ""
	}
	return "warning: " + report.Printable(text) + "\n"
}

func someOf(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
