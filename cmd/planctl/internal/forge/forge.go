// Package forge posts commit statuses to GitHub, GitLab and Gitea.
//
// The host is the record: a Poster reads what a commit shows before each post, so neither a restart
// nor an answer that was lost repeats one.
package forge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// A Kind is the program that a host runs.
type Kind string

// The kinds. Forgejo has Gitea's API.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// A State is how a commit stands.
type State string

// The states, in GitHub's words.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// A Status is what a commit shows under one context. The zero Status is none.
type Status struct {
	State       State
	Description string
}

// The limits, in characters. GitHub's is the shortest on a description, and GitLab's on a link.
const (
	maxDescription = 140
	maxLink        = 255
	// maxContext is well within the hosts' 255, as it is shown in one line with the description.
	maxContext = 100
)

// Options say where statuses go.
type Options struct {
	Kind Kind
	// Repo is the URL that the repository is fetched from.
	Repo string
	// API, which is optional, replaces the address that follows from Repo.
	API string
	// TokenFile and CAFile, which is optional, are read for each request.
	TokenFile, CAFile string
	// Ref is the branch or tag that is followed, and empty for the default branch.
	Ref string
	// Context sets these statuses apart from a commit's others.
	Context string
	// Link, which is optional, is where a status leads.
	Link string
}

// A Host keeps the statuses of one repository, under one context.
type Host interface {
	// read returns what a commit shows.
	read(ctx context.Context, commit string) (shown, error)
	// post replaces what read has just returned.
	post(ctx context.Context, commit string, old shown, status Status) error
}

// shown is a status on a host.
type shown struct {
	Status
	// pipeline and ref are where GitLab keeps it.
	pipeline int64
	ref      string
}

// Open checks the options and the files. It does not reach the host.
func Open(o Options) (Host, error) {
	base, repository, err := locate(o.Kind, o.Repo, o.API)
	if err != nil {
		return nil, err
	}
	if link, ok := parseWebURL(o.Link); o.Link != "" && (!ok || len(link.String()) > maxLink) {
		return nil, fmt.Errorf("--commit-status-link takes a URL such as https://planctl.example.com, with no login or query, of at most %d characters", maxLink)
	} else if ok {
		o.Link = link.String()
	}
	a := api{kind: o.Kind, tokenFile: o.TokenFile, caFile: o.CAFile}
	if _, _, err := a.credentials(); err != nil {
		return nil, err
	}
	if o.Kind == GitLab {
		a.repository = base.String() + "/projects/" + url.PathEscape(repository)
		return gitlab{api: a, name: fitContext(o.Context), link: o.Link, ref: o.Ref}, nil
	}
	a.repository = base.JoinPath("repos", repository).String()
	return github{api: a, context: fitContext(o.Context), link: o.Link}, nil
}

// errTooManyPages ends a listing that a host, or a proxy that drops the query, would go on with for ever.
var errTooManyPages = errors.New("the list of the commit's statuses does not end")

// fit returns text as all hosts take it and give it back: on one line, without the characters
// beyond three bytes that GitHub refuses, and no longer than limit.
func fit(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	for i, r := range runes {
		if r > 0xFFFF || !unicode.IsPrint(r) {
			runes[i] = '?'
		}
	}
	if len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return string(runes)
}

// fitContext keeps contexts apart that differ only in what fit takes away.
func fitContext(context string) string {
	if fit(context, maxContext) == context {
		return context
	}
	return fmt.Sprintf("%s %.4x", fit(context, maxContext-9), sha256.Sum256([]byte(context)))
}
