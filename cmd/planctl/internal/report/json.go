package report

import (
	"encoding/json"
	"io"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Scripts depend on these documents: fields are added, never changed, and no list is null.

// A Document is the JSON of diff, sync, status and the daemon's API.
type Document struct {
	Fleet    string            `json:"fleet"`
	Clusters []clusterDocument `json:"clusters"`
	Errors   []string          `json:"errors"`
	Warnings []string          `json:"warnings"`
	Spread
	// Usage has the sites whose cores, memory or disk change.
	Usage []usageChangeDocument `json:"usage"`
}

type clusterDocument struct {
	Name      string                 `json:"name"`
	Site      string                 `json:"site"`
	Condition string                 `json:"condition"`
	Digest    string                 `json:"digest"`
	Actions   []actionDocument       `json:"actions"`
	Errors    []string               `json:"errors"`
	Notes     []string               `json:"notes"`
	Retained  []planner.RetainedDisk `json:"retained"`
	Pause     *pauseDocument         `json:"pause,omitempty"`
	Sleep     *sleepDocument         `json:"sleep,omitempty"`
	Requests  []requestDocument      `json:"requests,omitempty"`
	*ClusterStatus
}

type actionDocument struct {
	Verb      planner.Verb       `json:"verb"`
	Kind      providers.Kind     `json:"kind"`
	Name      string             `json:"name"`
	Reason    string             `json:"reason"`
	Held      string             `json:"held,omitempty"`
	HoldCode  planner.HoldCode   `json:"holdCode,omitempty"`
	Node      string             `json:"node,omitempty"`
	Changes   []providers.Change `json:"changes,omitempty"`
	LosesDisk bool               `json:"losesDisk,omitempty"`
	Loses     []string           `json:"loses,omitempty"`
	Outage    bool               `json:"outage,omitempty"`
}

// ClusterStatus is what status adds to a cluster.
type ClusterStatus struct {
	Stage string `json:"stage,omitempty"`
	// Labels is nil while the cluster has no valid plan, and else at least empty.
	Labels map[string]string `json:"labels,omitzero"`

	Commit      string               `json:"commit,omitempty"`
	LastSuccess time.Time            `json:"lastSuccess,omitzero"`
	Quorum      quorumDocument       `json:"quorum"`
	Sets        []setDocument        `json:"sets"`
	Nodes       []nodeDocument       `json:"nodes"`
	Endpoints   []providers.Endpoint `json:"endpoints"`
	Usage       []usageDocument      `json:"usage"`
	OpenShift   *openShiftDocument   `json:"openshift,omitempty"`
}

type quorumDocument struct {
	Voters int  `json:"voters"`
	Ready  int  `json:"ready"`
	Formed bool `json:"formed"`
}

type setDocument struct {
	Name    string      `json:"name"`
	Role    schema.Role `json:"role"`
	Desired int         `json:"desired"`
	Ready   int         `json:"ready"`
	// With Autoscale, Desired is the autoscaler's count.
	Autoscale *boundsDocument `json:"autoscale,omitempty"`
}

type nodeDocument struct {
	Name      string            `json:"name"`
	Set       string            `json:"set"`
	Role      schema.Role       `json:"role"`
	State     planner.NodeState `json:"state"`
	Detail    string            `json:"detail,omitempty"`
	Outdated  bool              `json:"outdated,omitempty"`
	Stuck     bool              `json:"stuck,omitempty"`
	ID        string            `json:"id,omitempty"`
	Addresses []netip.Addr      `json:"addresses"`
	Floating  netip.Addr        `json:"floating,omitzero"`
	Adopted   string            `json:"adopted,omitempty"`
	Site      string            `json:"site,omitempty"`
	User      string            `json:"user,omitempty"`

	CertificateExpires time.Time `json:"certificateExpires,omitzero"`
}

// A Validation is the JSON of validate.
type Validation struct {
	Valid    bool              `json:"valid"`
	Problems []problemDocument `json:"problems"`
}

type problemDocument struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Field   string `json:"field"`
	Message string `json:"message"`
	Warning bool   `json:"warning"`
}

// Validation holds the errors and warnings of the plans.
func (r Result) Validation() Validation {
	return Validation{Valid: !r.Failed(), Problems: each(r.Fleet.Problems, func(p schema.Problem) problemDocument {
		return problemDocument{File: p.File, Line: p.Line, Field: p.Field, Message: p.Message, Warning: p.Warning}
	})}
}

// DiffDocument holds each cluster's actions.
func (r Result) DiffDocument() Document {
	warnings := []string{}
	for _, problem := range r.Fleet.Problems {
		if problem.Warning {
			warnings = append(warnings, problem.String())
		}
	}
	return Document{
		Fleet:    r.Fleet.Name,
		Clusters: each(r.Report.Clusters, documentCluster),
		Errors:   r.errors(),
		Spread:   r.spread(),
		Warnings: append(warnings, r.cloudWarnings()...),
		Usage:    r.usageChanges(),
	}
}

// StatusDocument adds each cluster's sets and nodes to the DiffDocument.
func (r Result) StatusDocument() Document {
	document := r.DiffDocument()
	for i, cluster := range r.Report.Clusters {
		document.Clusters[i].ClusterStatus = documentStatus(cluster)
	}
	return document
}

func documentCluster(c reconcile.ClusterReport) clusterDocument {
	return clusterDocument{
		Name: c.Cluster, Site: c.Site, Condition: condition(c), Digest: c.Digest,
		Actions:  each(c.Actions, documentAction),
		Errors:   orEmpty(slices.Concat(c.Errors, c.Failures)),
		Notes:    orEmpty(notesOf(c)),
		Retained: orEmpty(c.Retained),
		Pause:    documentPause(c.Pause),
		Sleep:    documentSleep(c),
		Requests: documentRequests(c),
	}
}

func documentAction(a planner.Action) actionDocument {
	document := actionDocument{
		Verb: a.Verb, Kind: a.Kind, Name: a.Name, Reason: a.Reason,
		Node: a.Node, Changes: a.Changes, LosesDisk: len(a.Loses) > 0, Loses: a.Loses, Outage: a.Outage,
	}
	if a.Hold != nil {
		document.Held, document.HoldCode = a.Hold.Message, a.Hold.Code
	}
	return document
}

func documentStatus(c reconcile.ClusterReport) *ClusterStatus {
	status := &ClusterStatus{
		Commit:      c.Commit,
		LastSuccess: c.LastSuccess.UTC(),
		Quorum:      quorumDocument{Voters: c.Quorum.Voters, Ready: c.Quorum.Ready, Formed: c.Quorum.Formed},
		Sets: each(c.Sets, func(s planner.SetStatus) setDocument {
			return setDocument{Name: s.Name, Role: s.Role, Desired: s.Desired, Ready: s.Ready, Autoscale: (*boundsDocument)(s.Autoscale)}
		}),
		Nodes: each(c.Nodes, func(n planner.NodeStatus) nodeDocument {
			return nodeDocument{
				Name: n.Name, Set: n.Set, Role: n.Role, State: n.State, Detail: n.Detail, Outdated: n.Outdated,
				Stuck: n.Stuck, ID: n.ID, Addresses: orEmpty(n.Addresses), Floating: n.Floating, Adopted: n.Adopted,
				CertificateExpires: n.CertificateExpires.UTC(), Site: n.Site, User: UserOf(c.Spec, n.Set, n.Adopted != ""),
			}
		}),
		Endpoints: orEmpty(c.Endpoints),
		Usage:     documentUsage(c),
		OpenShift: documentOpenShift(c),
	}
	if c.Spec != nil {
		status.Stage, status.Labels = c.Spec.Stage, map[string]string{}
		maps.Copy(status.Labels, c.Spec.Labels)
	}
	return status
}

// WriteJSON writes a document, indented.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
