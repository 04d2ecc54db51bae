package libvirt

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// A cluster's sealed keys are, like its record, the description of a secret that has no value.
// The usage is the mark: "planctl-keys/FLEET/CLUSTER/NAME/UUID/POOL". It has the UUID as two may
// have one name, and libvirt refuses a second secret for one usage.

const (
	keysPrefix = "planctl-keys"
	// largeKeys is the size above which a process reads keys only once.
	largeKeys = 64 << 10
)

// keptKeys holds large keys by their IDs. Nothing changes it once it is shared.
type keptKeys map[string]string

type keysUsage struct{ fleet, cluster, name, id, pool string }

func (u keysUsage) String() string {
	return strings.Join([]string{keysPrefix, u.fleet, u.cluster, url.PathEscape(u.name), u.id, u.pool}, "/")
}

func parseKeysUsage(secret virt.Secret) (u keysUsage, ok bool) {
	words := strings.SplitN(secret.UsageID, "/", 6)
	if len(words) < 6 || words[0] != keysPrefix {
		return u, false
	}
	name, err := url.PathUnescape(words[3])
	return keysUsage{words[1], words[2], name, words[4], words[5]}, err == nil
}

// collectKeys takes large keys from last, and leaves there those that it has listed.
func (inv *inventory) collectKeys(l *virt.Libvirt, last *atomic.Pointer[keptKeys]) error {
	secrets, _, err := l.ConnectListAllSecrets(1, 0)
	if err != nil {
		return fmt.Errorf("listing secrets, which hold the clusters' keys: %w", err)
	}
	earlier, kept := *cmp.Or(last.Load(), &keptKeys{}), keptKeys{}
	for _, handle := range secrets {
		u, ok := parseKeysUsage(handle)
		if !ok || u.fleet != inv.fleet || u.pool != inv.site.Pool {
			continue
		}
		id := uuidText(handle.UUID)
		sealed, known := earlier[id]
		if !known {
			var secret libvirtxml.Secret
			if err := parse(&secret)(l.SecretGetXMLDesc(handle, 0)); rpc.Absent(err) {
				continue
			} else if err != nil {
				return fmt.Errorf("reading the keys of cluster %s: %w", u.cluster, err)
			}
			sealed = secret.Description
		}
		if len(sealed) > largeKeys {
			kept[id] = sealed
		}
		inv.objects = append(inv.objects, providers.Object{
			Key: providers.Key{Kind: providers.KindKeys, Name: u.name}, ID: id,
			Mark: providers.Mark{Fleet: u.fleet, Cluster: u.cluster}, Phase: providers.Ready, Sealed: sealed,
		})
	}
	last.Store(&kept)
	return nil
}

// keysSpec gives the planner's spec its writes.
type keysSpec struct{ providers.KeysSpec }

func (s keysSpec) create(ctx context.Context, p *provider, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	sealed, err := s.Seal()
	if err != nil {
		return providers.Object{}, refusal{err}
	}
	u := keysUsage{r.Mark.Fleet, r.Mark.Cluster, r.Name, uuid.NewString(), p.site.Pool}
	document, err := xml.Marshal(libvirtxml.Secret{
		UUID: u.id, Description: sealed, Usage: &libvirtxml.SecretUsage{Type: "volume", Volume: u.String()},
	})
	if err != nil {
		return providers.Object{}, refusal{err}
	}
	return providers.Object{ID: u.id, Phase: providers.Ready, Sealed: sealed}, p.client.Do(ctx, func(l *virt.Libvirt) error {
		_, err := l.SecretDefineXML(string(document), 0)
		return refusedIfAnswered(err)
	})
}

func (keysSpec) update(context.Context, *provider, providers.Object, providers.Resource, []providers.Change) error {
	return refusef("keys are replaced, never changed")
}

// ownKeys returns the secret that an object stands for. Another with its UUID counts as absent.
func ownKeys(l *virt.Libvirt, o providers.Object) (virt.Secret, error) {
	id, err := uuid.Parse(o.ID)
	if err != nil {
		return virt.Secret{}, fmt.Errorf("%q is not the ID of a secret: %w", o.ID, err)
	}
	secret, err := l.SecretLookupByUUID(virt.UUID(id))
	if u, ok := parseKeysUsage(secret); err == nil && (!ok || u.fleet != o.Mark.Fleet || u.cluster != o.Mark.Cluster) {
		return virt.Secret{}, virt.Error{Code: uint32(virt.ErrNoSecret), Message: "secret " + o.ID + " is not the cluster's keys"}
	}
	return secret, err
}

func keysExist(l *virt.Libvirt, o providers.Object) (bool, error) {
	_, err := ownKeys(l, o)
	return err == nil, err
}

func deleteKeys(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		secret, err := ownKeys(l, o)
		if err == nil {
			err = l.SecretUndefine(secret)
		}
		return rpc.UnlessAbsent(err)
	})
}
