package openstack

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	// maxUserData is the most that Nova takes: 65535 bytes in base64.
	maxUserData = 65535 / 4 * 3
	// leeway is for what a diff cannot measure: a token, or the longer name of another node of the set.
	leeway = maxUserData - schema.MaxInlineIgnition
	// cloudCAFile is where OpenShift's bootstrap looks for the cloud's CA.
	cloudCAFile = "/opt/openshift/tls/cloud-ca-cert.pem"
)

// hasServer reports whether a node has a VM that will not be made again.
func (x *expansion) hasServer(node string) bool {
	vm, exists := x.existing[nodeKey(node)]
	return exists && vm.Phase != providers.Failed && vm.Phase != providers.Deleting
}

// planUserData judges the config of each server that is to be created, once all kinds
// have added to it, and gives an image to one that is too large.
func (x *expansion) planUserData() {
	verdicts := map[*schema.NodeSet]boot.Verdict{}
	tokenless := map[string]string{}
	for _, node := range x.Intents {
		if x.hasServer(node.Name) || x.byKey[nodeKey(node.Name)] == nil {
			continue
		}
		r, server := amend[*serverSpec](x, nodeKey(node.Name))
		server.Ignition = server.Ignition.AsMember(x.Request, node)
		for _, peer := range server.Ignition.AwaitedPeers() {
			if x.byKey[portKey(peer)] != nil {
				need(r, portKey(peer))
			}
		}
		verdict, judged := verdicts[node.Set]
		if !judged {
			verdict = x.judge(node, server.Ignition)
			verdicts[node.Set] = verdict
		}
		r.Blocked, r.Fault = cmp.Or(r.Blocked, verdict.Blocked), cmp.Or(r.Fault, verdict.Fault)
		server.Large = tooLarge(verdict) && verdict.Blocked+verdict.Fault == ""
		if !server.Large {
			continue
		}
		if why := x.RefusesConfig(verdict.Size); why != "" {
			tokenless[node.Name] = why
			continue
		}
		x.addIgnition(node, fmt.Sprintf("%d KB, too large for Nova", verdict.Size/1000))
		server.IgnitionImage = need(r, ignitionKey(node.Name))
		server.Token = tokenTerms{Life: node.Set.Ready.Timeout, AcceptFull: x.site.AcceptFullIgnitionToken}
	}
	// This wait has no end of its own, so the node's port and volumes are not made for it either.
	for _, r := range x.resources {
		if _, exists := x.existing[r.Key]; !exists || r.Kind == providers.KindNode {
			r.Blocked = cmp.Or(r.Blocked, tokenless[r.Mark.Node])
		}
	}
}

func tooLarge(verdict boot.Verdict) bool { return verdict.Size > schema.MaxInlineIgnition }

func (x *expansion) judge(node providers.Intent, config boot.Node) boot.Verdict {
	verdict := config.Check(x.Now)
	if !tooLarge(verdict) || verdict.Blocked != "" {
		return verdict
	}
	data, err := config.Render()
	if err == nil {
		_, err = pointer(x.session, node.Name, node.Set.Role, data, uuid.Nil.String(), strings.Repeat("x", leeway))
	}
	if x.listings[kindIgnition] == nil {
		err = errors.New("must be shortened: give fewer sshKeys")
	}
	if err != nil {
		verdict.Fault = fmt.Sprintf("the Ignition config of set %s is too large for Nova (%d bytes, of %d), and %v",
			node.Set.Name, verdict.Size, schema.MaxInlineIgnition, err)
	}
	return verdict
}

// pointer returns the user data that fetches a config from its image.
func pointer(session *api.Session, node string, role schema.Role, config []byte, imageID, token string) ([]byte, error) {
	c, err := ignition.Pointer(config, ignition.Remote{URL: session.PublicImageURL(imageID), Header: "X-Auth-Token", Secret: token, CA: session.CA})
	if err != nil {
		return nil, err
	}
	c.SetFile(ignition.HostNameFile, 0o644, []byte(node+"\n"))
	if role == schema.RoleBootstrap && len(session.CA) > 0 {
		c.SetFile(cloudCAFile, 0o644, session.CA)
	}
	data, err := c.Bytes()
	if len(data) > maxUserData {
		return nil, errors.New("so is a pointer to it with the cloud's cacert: keep only the cloud's own CA in that file")
	}
	return data, err
}

// userData returns what Nova is sent. Whatever fails here, no server has been made.
func userData(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (string, error) {
	server := r.Spec.(*serverSpec)
	config, err := server.Ignition.Addressed(needs, portKey)
	if err != nil {
		return "", api.Refusal("%v", err)
	}
	data, err := config.Render()
	if id := server.IgnitionImage.in(needs); err == nil && id != "" {
		data, err = publish(ctx, c, r, id, data)
	}
	switch {
	case err != nil:
		return "", api.Refusal("%v", err)
	case len(data) > maxUserData:
		return "", api.Refusal("the Ignition config has %d bytes, and Nova takes %d", len(data), maxUserData)
	}
	return base64.StdEncoding.EncodeToString(data), nil
}

// publish puts a config into its image, and returns a pointer with a new token. It can be
// repeated from any step: the token of an earlier try is ended, and a new one is noted
// on the image before anything else learns of it.
func publish(ctx context.Context, c *api.Client, r providers.Resource, imageID string, config []byte) ([]byte, error) {
	session, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	if err := fill(ctx, c, imageID, config); err != nil {
		return nil, err
	}
	token, err := imageToken(ctx, c, imageID, r.Spec.(*serverSpec).Token)
	if err != nil {
		return nil, fmt.Errorf("issuing a token for the Ignition config: %w", err)
	}
	err = patchImage(ctx, c, imageID,
		imageChange{"add", "/planctl_token", lockToken(token.Secret, config)},
		imageChange{"add", "/planctl_token_expires", token.Expires.UTC().Format(time.RFC3339)})
	if err != nil {
		return nil, fmt.Errorf("noting the token on image %s: %w", imageID, err)
	}
	return pointer(session, r.Name, r.Mark.Role, config, imageID, token.Secret)
}

type imageChange struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

func patchImage(ctx context.Context, c *api.Client, id string, changes ...imageChange) error {
	return c.Do(ctx, api.Request{
		Method: http.MethodPatch, URL: api.Glance.At("images", id), Body: changes,
		Header: map[string]string{"Content-Type": "application/openstack-images-v2.1-json-patch"},
	})
}

func fill(ctx context.Context, c *api.Client, imageID string, config []byte) error {
	stored, _, err := recall(ctx, c, imageID)
	switch {
	case err != nil || bytes.Equal(stored, config):
		return err
	case stored != nil:
		// An image's data cannot change. The next pass makes another image.
		_, err := c.Delete(ctx, api.Glance.At("images", imageID))
		return cmp.Or(err, errors.New("the Ignition config has changed since an earlier try, and is uploaded again"))
	}
	err = c.Do(ctx, api.Request{Method: http.MethodPut, URL: api.Glance.At("images", imageID, "file"), Data: config})
	if status := api.Status(err); status != 0 {
		// The answer might repeat what was sent.
		return fmt.Errorf("uploading the Ignition config: %s answered %d: %s", api.Glance.Name, status, http.StatusText(status))
	} else if err != nil {
		return fmt.Errorf("uploading the Ignition config: %w", err)
	}
	return nil
}

// tokenLock has a key that follows from an image's data. Any planctl can so revoke the
// token, and those who can only list the images do not learn it.
func tokenLock(config []byte) cipher.AEAD {
	key := sha256.Sum256(slices.Concat([]byte("planctl token\x00"), config))
	// Neither call fails with a key of this size.
	block, _ := aes.NewCipher(key[:])
	lock, _ := cipher.NewGCMWithRandomNonce(block)
	return lock
}

func lockToken(token string, config []byte) string {
	return base64.StdEncoding.EncodeToString(tokenLock(config).Seal(nil, nil, []byte(token), nil))
}

func unlockToken(locked string, config []byte) (token string, ok bool) {
	data, err := base64.StdEncoding.DecodeString(locked)
	if err == nil {
		data, err = tokenLock(config).Open(nil, nil, data, nil)
	}
	return string(data), err == nil
}
