package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/forge"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/internal/gitsource"
)

// statusFlags are --commit-status and the flags that go with it.
type statusFlags struct {
	kind *choice
	forge.Options
}

func addCommitStatus(cmd *cobra.Command) *statusFlags {
	s := &statusFlags{kind: addChoice(cmd, "commit-status", "", "kind of Git host to post each commit's status to",
		"none", string(forge.GitHub), string(forge.GitLab), string(forge.Gitea))}
	flags := cmd.Flags()
	flags.StringVar(&s.TokenFile, "commit-status-token-file", "", "`file` with a token that may post statuses")
	flags.StringVar(&s.Link, "commit-status-link", "", "`URL` at which people reach the status page (default: no link)")
	flags.StringVar(&s.API, "commit-status-api", "", "`URL` of the host's API (default: follows from --repo)")
	flags.StringVar(&s.Context, "commit-status-context", "", "`name` of the status (default: planctl serve, and the folder, branch and clusters given)")
	return s
}

// open returns nil if no statuses are asked for.
func (s *statusFlags) open(git *gitFlags, only selection.Selection) (forge.Host, error) {
	switch on := s.kind.value != "none"; {
	case !on && s.Options == forge.Options{}:
		return nil, nil
	case !on:
		return nil, errors.New("the other --commit-status-* flags need --commit-status github, gitlab or gitea")
	case git.URL == "":
		return nil, errors.New("--commit-status goes with --repo, not with --dir")
	case s.TokenFile == "":
		return nil, errors.New("--commit-status needs --commit-status-token-file")
	}
	options := s.Options
	options.Kind, options.Repo, options.CAFile = forge.Kind(s.kind.value), git.URL, git.CAFile
	options.Ref = cmp.Or(strings.TrimPrefix(git.Branch, "refs/heads/"), strings.TrimPrefix(git.Tag, "refs/tags/"))
	options.Context = cmp.Or(strings.TrimSpace(s.Context), statusContext(git.path, options.Ref, only))
	return forge.Open(options)
}

// fetchOptions leaves out a CA that only the API has a use for, as SSH would refuse it.
func (s *statusFlags) fetchOptions(git *gitFlags) gitsource.Options {
	options := git.Options
	if location, err := gitsource.LocationOf(git.URL); s.kind.value != "none" && err == nil && !location.OverHTTP {
		options.CAFile = ""
	}
	return options
}

// statusContext tells apart the daemons of one repository. It has nothing from the plans, so that
// a commit that breaks them gets its status under the same name.
func statusContext(folder, ref string, only selection.Selection) string {
	source := strings.TrimPrefix(path.Join("/", folder), "/")
	if ref != "" {
		source += "@" + ref
	}
	// GitLab refuses the name of a job of the pipeline, and one may well be called planctl.
	context := strings.TrimSpace("planctl serve " + source)
	limits := slices.Sorted(slices.Values(only.Names))
	if !only.Selector.Empty() {
		limits = append(limits, only.Selector.String())
	}
	if len(limits) > 0 {
		context += fmt.Sprintf(" (%s)", strings.Join(limits, ", "))
	}
	return context
}
