package openstack

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// A node fetches a large Ignition config with a token, which any process on it can read. That
// token comes from an application credential made for the one image, whose secret is dropped at
// once. Where the login can make none, the site names a reader, which is a second login that can
// only read, or accepts that the node gets a token of planctl's own.

const (
	// credentialPrefix is followed by the ID of the object with which the credential goes.
	credentialPrefix = "planctl-ignition-"
	// rulePrefix starts the ID of an access rule, which has no other place for a mark.
	rulePrefix = "planctl-"
	// minTokenLife is Keystone's default for any token.
	minTokenLife = time.Hour
)

// tokenTerms are what the plan says of a node's token.
type tokenTerms struct {
	// Life is how long the node may take to boot. The cloud may end the token sooner.
	Life time.Duration
	// AcceptFull allows a token with all of planctl's rights where no other can be had.
	AcceptFull bool
}

// A noTokenError says why no node can have a token until a person has changed something.
type noTokenError string

func (e noTokenError) Error() string {
	return "a large Ignition config needs a token that can read only its image, and " + string(e)
}

func cannotNarrow(format string, args ...any) error {
	return noTokenError(fmt.Sprintf(format, args...) + ": name a read-only entry of clouds.yaml in the site's ignitionCloud, " +
		"or give the node all of planctl's rights with acceptFullIgnitionToken: true")
}

// checkLogin tells without a request whether a login could make a credential.
func checkLogin(own *api.Session) error {
	switch {
	case own.Restricted:
		return cannotNarrow("planctl's login, a restricted application credential, cannot make one")
	case own.Trusted:
		return cannotNarrow("planctl's login, a trust, cannot make one")
	}
	return nil
}

// imageToken returns a token that has been seen to download an image.
func imageToken(ctx context.Context, c *api.Client, imageID string, terms tokenTerms) (*api.Token, error) {
	own, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	return chooseToken(ctx, c, imageID, terms, func(token *api.Token) error {
		if token.Project != own.Project {
			if err := shareImage(ctx, c, imageID, token.Project); err != nil {
				return fmt.Errorf("sharing image %s with project %s: %w", imageID, token.Project, err)
			}
		}
		return token.Download(ctx, imageID)
	})
}

// tryImageToken finds out whether imageToken would succeed, before there is an image. It asks for one
// that has a server's ID: to answer that there is none, Glance has to accept the token.
func tryImageToken(ctx context.Context, c *api.Client, serverID string) error {
	// An earlier try may have been killed.
	if err := dropCredentials(ctx, c, serverID); err != nil {
		return err
	}
	_, err := chooseToken(ctx, c, serverID, tokenTerms{}, func(token *api.Token) error {
		if err := token.Download(ctx, serverID); api.Status(err) != http.StatusNotFound {
			return err
		}
		return nil
	})
	return cmp.Or(err, dropCredentials(ctx, c, serverID))
}

func chooseToken(ctx context.Context, c *api.Client, id string, terms tokenTerms, try func(*api.Token) error) (*api.Token, error) {
	if c.Reader() != nil {
		token, err := readerToken(ctx, c)
		if err != nil {
			return nil, err
		}
		err = try(token)
		if isDenial(err) {
			return nil, noTokenError(fmt.Sprintf("the site's ignitionCloud may not download it (%v): correct that entry of clouds.yaml", err))
		}
		return token, err
	}
	token, err := narrowToken(ctx, c, id, terms.Life, try)
	if _, permanent := errors.AsType[noTokenError](err); permanent && terms.AcceptFull {
		return c.IssueToken(ctx)
	}
	return token, err
}

func isDenial(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, api.Status(err))
}

// narrowToken adds one role at a time: Glance's older policy lets a reader download, and its newer one asks for a member.
func narrowToken(ctx context.Context, c *api.Client, id string, lifetime time.Duration, try func(*api.Token) error) (*api.Token, error) {
	own, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkLogin(own); err != nil {
		return nil, err
	}
	roles := weakestFirst(own.Roles)
	for n := range roles {
		credential, err := c.CreateCredential(ctx, api.Credential{
			Name: credentialPrefix + id, Description: "Lets a node fetch its Ignition config", Roles: roles[:n+1], Rules: downloadRules(own, id),
			Expires: api.Time{Time: cmp.Or(c.Clock(api.Glance), time.Now()).Add(max(lifetime, minTokenLife)).UTC().Truncate(time.Second)},
		})
		if isDenial(err) {
			return nil, cannotNarrow("planctl's login cannot make one (%v)", err)
		} else if err != nil {
			return nil, err
		}
		token, err := c.IssueTokenOf(ctx, credential)
		if err != nil {
			return nil, err
		}
		var permanent error
		switch err := try(token); {
		case len(token.Rules) == 0:
			permanent = cannotNarrow("this Keystone has no access rules")
		case api.Status(err) == http.StatusUnauthorized:
			permanent = cannotNarrow("Glance refuses access rules, as it does until its operator sets service_type in [keystone_authtoken]")
		case !isDenial(err):
			return token, err
		}
		if err := cmp.Or(dropCredentials(ctx, c, id), permanent); err != nil {
			return nil, err
		}
	}
	return nil, cannotNarrow("Glance lets none of the login's roles download it, short of an administrator's")
}

func downloadRules(own *api.Session, imageID string) (rules []api.AccessRule) {
	for _, path := range own.ImagePaths(imageID) {
		rules = append(rules, api.AccessRule{ID: rulePrefix + rand.Text(), Service: api.Glance.Type, Method: http.MethodGet, Path: path})
	}
	return rules
}

// readerToken logs in with the site's ignitionCloud, and refuses a login that could do more than read.
func readerToken(ctx context.Context, c *api.Client) (*api.Token, error) {
	own, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	token, err := c.Reader().FreshToken(ctx)
	var flaw string
	switch {
	case err != nil:
		return nil, noTokenError(fmt.Sprintf("the site's ignitionCloud gives none: %v", err))
	case token.PublicImageURL("") != own.PublicImageURL(""):
		flaw = "is for another cloud or region"
	case !token.Restricted:
		flaw = "is no restricted application credential, so a node could make lasting credentials with it"
	case slices.ContainsFunc(token.Rules, func(r api.AccessRule) bool { return r.Service != api.Glance.Type || r.Method != http.MethodGet }):
		flaw = "has an access rule for more than reading images"
	case slices.ContainsFunc(token.Roles, isPrivileged), len(token.Rules) == 0 && slices.ContainsFunc(token.Roles, isMember):
		flaw = "has a role that can write"
	default:
		return token, nil
	}
	return nil, noTokenError("the site's ignitionCloud " + flaw + ": use a restricted application credential with the role reader")
}

// dropNoted deletes the credential that an image names, and its access rules, as a listing may lack them.
func dropNoted(ctx context.Context, c *api.Client, image ignitionImage) error {
	if image.Credential == "" || image.Credential == noCredential {
		return nil
	}
	credential, found, err := c.FindCredential(ctx, image.Credential)
	if isDenial(err) {
		return nil // It is another user's.
	}
	if !found || credential.Name != credentialPrefix+image.ID {
		return err
	}
	if err = c.DeleteCredential(ctx, credential.ID); isDenial(err) {
		return nil // A restricted login of the same user can delete none.
	}
	for _, rule := range credential.Rules {
		if err == nil {
			err = c.DeleteAccessRule(ctx, rule.ID)
		}
	}
	return err
}

// dropCredentials deletes the credential that goes with an object, and its access rules. With it go those
// that have expired, as one whose image another user has deleted has nothing else to lead to it.
func dropCredentials(ctx context.Context, c *api.Client, id string) error {
	own, err := c.Session(ctx)
	if err != nil || own.Restricted || own.Trusted {
		return err
	}
	// The rules come first, so that one which is being made is not taken for unused. An old Keystone has none.
	rules, err := c.AccessRules(ctx)
	if err != nil && !isDenial(err) {
		return err
	}
	credentials, err := c.Credentials(ctx)
	if isDenial(err) {
		return nil // nor could any have been made
	} else if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, credential := range credentials {
		of, ours := strings.CutPrefix(credential.Name, credentialPrefix)
		expired := !credential.Expires.IsZero() && credential.Expires.Before(c.Clock(api.Keystone))
		if ours && (of == id || isUUID(of) && expired) {
			if err := c.DeleteCredential(ctx, credential.ID); err != nil {
				return fmt.Errorf("deleting the application credential %s: %w", credential.Name, err)
			}
			continue
		}
		for _, rule := range credential.Rules {
			used[rule.ID] = true
		}
	}
	for _, rule := range rules {
		if strings.HasPrefix(rule.ID, rulePrefix) && !used[rule.ID] {
			if err := c.DeleteAccessRule(ctx, rule.ID); err != nil {
				return fmt.Errorf("deleting the access rule %s: %w", rule.ID, err)
			}
		}
	}
	return nil
}
