package capi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers/openstack"
)

// Only its own user can list or delete a credential. So that none is forgotten with its Secret, the
// namespace lists each that the cluster has had. An unused credential is one of those that still
// exists, is another user's, and is not the one in the Secret.

// annotationIssued is followed by a credential's ID, and has the ID of its user.
const annotationIssued = "planctl/credential."

// unknownUser has a credential that only the record names, as where an earlier release made the namespace.
const unknownUser = "who made it"

// issued returns the user of each credential that the cluster is known to have had, by its ID.
func (c *cluster) issued() map[string]string {
	users := map[string]string{}
	if c.namespace == nil {
		return users
	}
	for _, held := range recordOf(*c.namespace).Shared {
		if held.Kind == kindCredential {
			users[held.ID] = unknownUser
		}
	}
	for key, user := range c.namespace.Annotations {
		if id, ok := strings.CutPrefix(key, annotationIssued); ok {
			users[id] = user
		}
	}
	if c.secret != nil && c.secret.Annotations[annotationCredential] != "" {
		users[c.secret.Annotations[annotationCredential]] = c.secret.Annotations[annotationUser]
	}
	return users
}

// annotateCredential writes a new one's ID on the namespace, before any Secret has it.
func (s session) annotateCredential(ctx context.Context, namespace, id string) error {
	_, err := s.patchNamespace(ctx, namespace, []patchOp{{"add", annotationPath(annotationIssued + id), s.account.User}})
	return s.explain(err)
}

// findUnusedCredentials asks Keystone for each issued credential that the user's own listing cannot speak for.
func (p *provider) findUnusedCredentials(ctx context.Context, inv *inventory, listed []openstack.Credential) error {
	for _, c := range inv.clusters {
		issued := c.issued()
		for _, id := range slices.Sorted(maps.Keys(issued)) {
			inUse := c.secret != nil && c.secret.Annotations[annotationCredential] == id
			own := issued[id] == inv.account.User || slices.ContainsFunc(listed, func(l openstack.Credential) bool { return l.ID == id })
			if inUse || own || p.deleted[id] {
				continue
			}
			exists, _, err := p.project.FindCredential(ctx, id)
			if err != nil {
				return fmt.Errorf("asking for the application credential %s: %w", id, err)
			}
			if exists {
				c.unusedCredentials = append(c.unusedCredentials, othersCredential(id, issued[id]))
			}
			p.deleted[id] = !exists
		}
	}
	return nil
}

func othersCredential(id, user string) string {
	return fmt.Sprintf("the application credential %s, which only the user %s can delete", id, user)
}
