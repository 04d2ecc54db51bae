package forge

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// github is GitHub or Gitea, whose API follows it. Both add a status with each post and show a context's latest.
type github struct {
	api
	context, link string
}

type githubStatus struct {
	State State `json:"state"`
	// GiteaState is Gitea's name for State in its answers.
	GiteaState  State  `json:"status,omitempty"`
	Context     string `json:"context"`
	Description string `json:"description"`
	Link        string `json:"target_url,omitempty"`
}

// read goes on to an empty page: Gitea's total counts only the page, whose size its admin limits.
func (g github) read(ctx context.Context, commit string) (shown, error) {
	for page := 1; page <= maxPages; page++ {
		combined, err := get[struct{ Statuses []githubStatus }](ctx, g.api, fmt.Sprintf("/commits/%s/status?per_page=100&limit=100&page=%d", commit, page))
		if err != nil || len(combined.Statuses) == 0 {
			return shown{}, err
		}
		for _, s := range combined.Statuses {
			if s.Context == g.context || g.kind == GitHub && strings.EqualFold(s.Context, g.context) {
				return shown{Status: Status{cmp.Or(s.State, s.GiteaState), s.Description}}, nil
			}
		}
	}
	return shown{}, errTooManyPages
}

func (g github) post(ctx context.Context, commit string, _ shown, s Status) error {
	return post(ctx, g.api, "/statuses/"+commit, githubStatus{State: s.State, Context: g.context, Description: s.Description, Link: g.link})
}
