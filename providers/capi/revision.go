package capi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/reconcile/guest/kubernetes"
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
	metadata
	// order is nil where the values have none.
	order *order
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

// orders returns those of the applied revisions.
func (c *cluster) orders() (orders []*order) {
	for _, r := range c.applied() {
		if r.order != nil {
			orders = append(orders, r.order)
		}
	}
	return orders
}

// listRevisions returns everybody's, oldest first. A revision holds its whole chart, so the
// content is read only of the fleet's own, and only when one of them is new.
func (p *provider) listRevisions(ctx context.Context, inv *inventory) (all []revision, err error) {
	var heads []head
	if err := into(ctx, inv.api, kubernetes.Query{Path: allSecretsPath, Labels: currentRevisions, MetadataOnly: true}, &heads)(); err != nil {
		return nil, err
	}
	ours := func(r revision) bool { return r.Labels[labelFleet] == inv.fleet }
	news := false
	for _, h := range heads {
		order, known := p.orders[h.Metadata.UID]
		all = append(all, revision{h.Metadata, order})
		news = news || !known && ours(all[len(all)-1])
	}
	if news {
		var secrets []secret
		if err := into(ctx, inv.api, kubernetes.Query{Path: allSecretsPath, Labels: currentRevisions + "," + labelFleet + "=" + inv.fleet}, &secrets)(); err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, ours)
		orders := map[string]*order{}
		for _, s := range secrets {
			order, known := p.orders[s.Metadata.UID]
			if !known {
				order = orderIn(s)
			}
			all, orders[s.Metadata.UID] = append(all, revision{s.Metadata, order}), order
		}
		p.orders = orders
	}
	slices.SortFunc(all, func(a, b revision) int { return cmp.Compare(a.number(), b.number()) })
	return all, nil
}

func orderIn(s secret) *order {
	var release struct{ Config struct{ Planctl *order } }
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
	var heads []head
	err = into(ctx, s.api, kubernetes.Query{Path: secretsPath(namespace), Labels: "owner=helm,name=" + name, MetadataOnly: true}, &heads)()
	for _, h := range heads {
		if r := (revision{metadata: h.Metadata}); r.number() > last.number() {
			last = r
		}
	}
	return last, err
}

// giveUp marks a pending revision as failed, as Helm would have if it had lived. Until then
// it refuses to upgrade, and a rollback would have Cluster API undo what it has begun.
func (s session) giveUp(ctx context.Context, r revision) error {
	path := secretsPath(r.Namespace) + "/" + r.Name
	var stored secret
	if found, err := s.api.Get(ctx, path, &stored); !found {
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
	return s.api.Write(ctx, http.MethodPatch, path, []edit{
		{"test", "/metadata/resourceVersion", r.ResourceVersion},
		{"replace", labelAt("status"), statusFailed},
		{"replace", "/data/release", base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
	}, nil)
}

func mustJSON(plainData any) []byte {
	text, err := json.Marshal(plainData)
	if err != nil {
		panic(err)
	}
	return text
}
