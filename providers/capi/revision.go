package capi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/kubeconfig"
)

// Helm keeps each revision of a release in a Secret: its state in labels, and the rest as
// base64 of gzip of JSON.

const (
	currentRevisions = "owner=helm,status!=superseded"
	statusDeployed   = "deployed"
	statusFailed     = "failed"
	// statusUninstalled is what helm uninstall --keep-history leaves. Helm upgrades no such release.
	statusUninstalled = "uninstalled"
)

type revision struct {
	metav1.ObjectMeta
	// inputs is nil where the values have none.
	inputs *inputs
}

func (r revision) release() string { return r.Labels["name"] }
func (r revision) status() string  { return r.Labels["status"] }
func (r revision) byHand() bool    { return r.Labels[labelRevision] != r.Labels["version"] }

func (r revision) number() int {
	n, _ := strconv.Atoi(r.Labels["version"]) // Helm wrote it.
	return n
}

// pending reports whether Helm is at work on the revision, or was when it died.
func (r revision) pending() bool {
	return strings.HasPrefix(r.status(), "pending") || r.status() == "uninstalling"
}

func (c *cluster) latest() revision { return c.revisions[len(c.revisions)-1] }

// applied returns the revisions that may have left their trace: the last that was deployed, and all since.
func (c *cluster) applied() []revision {
	for i, r := range slices.Backward(c.revisions) {
		if r.status() == statusDeployed {
			return c.revisions[i:]
		}
	}
	if len(c.machines) == 0 {
		return nil // A first install that failed binds nobody.
	}
	return c.revisions
}

// appliedInputs returns those of the applied revisions.
func (c *cluster) appliedInputs() (all []*inputs) {
	for _, r := range c.applied() {
		if r.inputs != nil {
			all = append(all, r.inputs)
		}
	}
	return all
}

// listRevisions returns everybody's, oldest first. A revision holds its whole chart, so the
// content is read only of the fleet's own, and only when one of them is new.
func (p *provider) listRevisions(ctx context.Context, inv *inventory) ([]revision, error) {
	listed, _, err := inv.listMetadata(ctx, secrets, "", currentRevisions)
	if err != nil {
		return nil, err
	}
	ours := func(r revision) bool { return r.Labels[labelFleet] == inv.fleet }
	var all []revision
	anyNew := false
	for _, secret := range listed {
		cached, known := p.cachedInputs[secret.UID]
		r := revision{secret, cached}
		all = append(all, r)
		anyNew = anyNew || !known && ours(r)
	}
	if anyNew {
		options := metav1.ListOptions{LabelSelector: currentRevisions + "," + labelFleet + "=" + inv.fleet}
		whole, _, err := kubeconfig.List[corev1.Secret](ctx, inv.core.Secrets("").List, options)
		if err != nil {
			return nil, inv.listingError(secrets, err)
		}
		all = slices.DeleteFunc(all, ours)
		cache := map[types.UID]*inputs{}
		for _, secret := range whole {
			stored, known := p.cachedInputs[secret.UID]
			if !known {
				stored = inputsIn(secret)
			}
			all = append(all, revision{secret.ObjectMeta, stored})
			cache[secret.UID] = stored
		}
		p.cachedInputs = cache
	}
	slices.SortFunc(all, func(a, b revision) int { return cmp.Compare(a.number(), b.number()) })
	return all, nil
}

func inputsIn(s corev1.Secret) *inputs {
	var release struct{ Config struct{ Planctl *inputs } }
	if unpack(s.Data["release"], &release) != nil {
		return nil
	}
	return release.Config.Planctl
}

func unpack(data []byte, into any) error {
	text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return err
	}
	return json.NewDecoder(text).Decode(into)
}

// lastRevision reads a release's newest revision afresh. Its number is 0 if there is none.
func (s session) lastRevision(ctx context.Context, namespace, name string) (last revision, err error) {
	listed, _, err := s.listMetadata(ctx, secrets, namespace, "owner=helm,name="+name)
	for _, secret := range listed {
		if r := (revision{ObjectMeta: secret}); r.number() > last.number() {
			last = r
		}
	}
	return last, err
}

// markFailed marks a pending revision as failed, as Helm would have if it had lived. Until then
// it refuses to upgrade, and a rollback would have Cluster API undo what it has begun.
func (s session) markFailed(ctx context.Context, r revision) error {
	stored, err := s.findSecret(ctx, r.Namespace, r.Name)
	if stored == nil {
		return err
	}
	var release, info map[string]json.RawMessage
	if unpack(stored.Data["release"], &release) != nil || json.Unmarshal(release["info"], &info) != nil || info == nil {
		return fmt.Errorf("revision %d is %s and cannot be read: delete the Secret %s in %s", r.number(), r.status(), r.Name, r.Namespace)
	}
	info["status"], info["description"] = []byte(strconv.Quote(statusFailed)), []byte(`"Interrupted"`)
	release["info"] = mustJSON(info)
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := cmp.Or(json.NewEncoder(zip).Encode(release), zip.Close()); err != nil {
		return err
	}
	_, err = s.patchSecret(ctx, r.ObjectMeta,
		patchOp{"replace", labelPath("status"), statusFailed},
		patchOp{"replace", "/data/release", base64.StdEncoding.AppendEncode(nil, packed.Bytes())})
	return s.explain(err)
}

func mustJSON(plainData any) []byte {
	text, err := json.Marshal(plainData)
	if err != nil {
		panic(err)
	}
	return text
}
