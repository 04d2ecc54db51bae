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
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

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
	// providerID is the form by which OpenStack's cloud controller knows a server, up to its ID.
	providerID = schema.OpenStackProviderID
)

// hasServer reports whether a node has a VM that will not be made again.
func (x *expansion) hasServer(node string) bool {
	vm, exists := x.existing[nodeKey(node)]
	return exists && vm.Phase != providers.Failed && vm.Phase != providers.Deleting
}

// planUserData prepares the boot data of each server that is to be created, and gives an
// image to one whose Ignition config is too large.
func (x *expansion) planUserData() {
	if len(x.Intents) == 0 {
		return
	}
	builder := boot.NewBuilder(x.Request, boot.Site{AddressKind: kindPort, Subnets: x.machineCIDRs(), FeedURL: guestMetadata, ProviderID: providerID})
	pointerFaults := map[*schema.NodeSet]string{}
	tokenless := map[string]string{}
	for _, node := range x.Intents {
		if x.hasServer(node.Name) || x.byKey[nodeKey(node.Name)] == nil {
			continue
		}
		r, server := amend[*serverSpec](x, nodeKey(node.Name))
		config, size := builder.Prepare(r, node)
		server.Boot = config
		if size <= schema.MaxInlineIgnition {
			continue
		}
		if node.Set.Machine.Boot == schema.BootCloudInit {
			r.Fault = cmp.Or(r.Fault, tooLargeForCloudInit(node.Set, size))
			continue
		}
		fault, tried := pointerFaults[node.Set]
		if !tried {
			fault = x.pointerFault(node.Set, config, size)
			pointerFaults[node.Set] = fault
		}
		if fault != "" {
			r.Fault = cmp.Or(r.Fault, fault)
			continue
		}
		server.Large = true
		if why := x.RefusesBootData(node.Set, size); why != "" {
			tokenless[node.Name] = why
			continue
		}
		summary := fmt.Sprintf("%d KB, too large for Nova", size/1000)
		if node.Set.Asset != "" {
			summary = "the installer's " + node.Set.Asset + ", too large for Nova"
		}
		x.addIgnition(node, summary).Unusable = x.outdatedIgnition(r.Mark)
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

func tooLargeForCloudInit(set *schema.NodeSet, size int) string {
	return fmt.Sprintf("the cloud-init data of set %s is too large for Nova (%d bytes when compressed, of %d): "+
		"put large files into the image, or have the node download them", set.Name, size, schema.MaxInlineIgnition)
}

// pointerFault says why a set's boot data cannot be fetched from an image, or nothing.
func (x *expansion) pointerFault(set *schema.NodeSet, config boot.Config, size int) string {
	sample, err := config.Sample()
	if err == nil {
		_, err = pointer(x.session, config, sample, uuid.Nil.String(), strings.Repeat("x", leeway))
	}
	if x.listings[kindIgnition] == nil {
		err = errors.New("must be shortened: give fewer sshKeys")
	}
	if err == nil {
		return ""
	}
	return fmt.Sprintf("the Ignition config of set %s is too large for Nova (%d bytes, of %d), and %v", set.Name, size, schema.MaxInlineIgnition, err)
}

// pointer returns the user data that fetches boot data from its image.
func pointer(session *api.Session, config boot.Config, target boot.Data, imageID, token string) (boot.Data, error) {
	data, err := config.Pointer(target, boot.Remote{URL: session.PublicImageURL(imageID), Header: "X-Auth-Token", Secret: token, CA: session.CA})
	if len(data.Bytes) > maxUserData {
		return boot.Data{}, errors.New("so is a pointer to it with the cloud's cacert: keep only the cloud's own CA in that file")
	}
	return data, err
}

// userData returns what Nova is sent. Whatever fails here, no server has been made.
func userData(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (string, error) {
	server := r.Spec.(*serverSpec)
	data, err := server.Boot.Render(needs)
	if id := server.IgnitionImage.in(needs); err == nil && id != "" {
		data, err = publish(ctx, c, r, id, data)
	}
	switch {
	case err != nil:
		return "", api.Refusal("%v", err)
	case len(data.Bytes) > maxUserData:
		return "", api.Refusal("the user data has %d bytes, and Nova takes %d", len(data.Bytes), maxUserData)
	}
	return base64.StdEncoding.EncodeToString(data.Bytes), nil
}

// publish puts boot data into its image, and returns a pointer with a new token. It can be
// repeated from any step: the token of an earlier try is ended, and a new one is noted
// on the image before anything else learns of it.
func publish(ctx context.Context, c *api.Client, vm providers.Resource, imageID string, data boot.Data) (boot.Data, error) {
	server := vm.Spec.(*serverSpec)
	session, err := c.Session(ctx)
	if err != nil {
		return boot.Data{}, err
	}
	if err := uploadOnce(ctx, c, imageID, data.Bytes); err != nil {
		return boot.Data{}, err
	}
	token, err := imageToken(ctx, c, imageID, server.Token)
	if err != nil {
		return boot.Data{}, fmt.Errorf("issuing a token for the Ignition config: %w", err)
	}
	notes := []images.Patch{
		images.UpdateImageProperty{Op: images.AddOp, Name: "planctl_token", Value: lockToken(token.Secret, data.Bytes)},
		images.UpdateImageProperty{Op: images.AddOp, Name: "planctl_credential", Value: cmp.Or(token.CredentialID, noCredential)},
		images.UpdateImageProperty{Op: images.AddOp, Name: "planctl_token_expires", Value: token.Expires.UTC().Format(time.RFC3339)},
	}
	if vm.Mark.InfraID != "" {
		notes = append(notes, images.UpdateImageProperty{Op: images.AddOp, Name: "planctl_infra_id", Value: vm.Mark.InfraID})
	}
	if err := patchImage(ctx, c, imageID, notes...); err != nil {
		return boot.Data{}, fmt.Errorf("noting the token on image %s: %w", imageID, err)
	}
	return pointer(session, server.Boot, data, imageID, token.Secret)
}

// uploadOnce gives an image its data, unless an earlier try has.
func uploadOnce(ctx context.Context, c *api.Client, imageID string, config []byte) error {
	stored, _, err := revokeImageToken(ctx, c, imageID)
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
