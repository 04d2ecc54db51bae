package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Count is how many nodes are ready, of those that the plans ask for.
type Count struct{ Ready, Desired int }

// Count sums up the cluster's sets.
func (c LiveCluster) Count() (n Count) {
	for _, set := range c.Sets {
		n.Ready, n.Desired = n.Ready+set.Ready, n.Desired+set.Desired
	}
	return n
}

// A Role is a cluster's nodes of one role.
type Role struct {
	Name schema.Role
	Count
	Nodes []nodeDocument
}

// Roles sorts the cluster's nodes by role, in the order of its sets.
func (c LiveCluster) Roles() (roles []Role) {
	of := func(name schema.Role) *Role {
		i := slices.IndexFunc(roles, func(r Role) bool { return r.Name == name })
		if i < 0 {
			i, roles = len(roles), append(roles, Role{Name: name})
		}
		return &roles[i]
	}
	for _, set := range c.Sets {
		role := of(set.Role)
		role.Ready, role.Desired = role.Ready+set.Ready, role.Desired+set.Desired
	}
	for _, node := range c.Nodes {
		role := of(node.Role)
		role.Nodes = append(role.Nodes, node)
	}
	return slices.DeleteFunc(roles, func(r Role) bool { return len(r.Nodes) == 0 })
}

// Headline says in one line what is wrong with the cluster, or what is happening there.
func (c LiveCluster) Headline() string {
	switch {
	case c.Attention != "":
		return c.Attention
	case c.Pause != nil:
		return c.Pause.String()
	case c.Sleep != nil && len(c.Actions) == 0:
		return c.Sleep.String()
	case !c.OpenShift.atRest():
		return c.OpenShift.headline()
	case len(c.Actions) == 0:
		return ""
	}
	next := c.Actions[max(slices.IndexFunc(c.Actions, func(a actionDocument) bool { return a.Held == "" && a.Kind == providers.KindNode }), 0)]
	return fmt.Sprintf("%s; %s %s: %s", count(len(c.Actions), "action"), next.Kind, next.Name, cmp.Or(next.Held, next.Reason))
}

// AllAddresses lists the node's addresses.
func (n nodeDocument) AllAddresses() []string {
	addresses := each(n.Addresses, netip.Addr.String)
	if n.Floating.IsValid() {
		addresses = append(addresses, n.Floating.String())
	}
	return addresses
}

// A Batch is the steps of a cluster that share a hold, or that have none.
type Batch struct {
	// Label is "pending", "later" or "held (CODE)".
	Label, Why string
	Preface    string
	Held       bool
	Steps      []batchStep
}

// A batchStep is one line of a Batch.
type batchStep struct {
	Verb         planner.Verb
	Subject, Why string
	Impact       []string
}

// Batches formats the cluster's actions as a diff does, the held ones first.
func (c LiveCluster) Batches() []Batch {
	actions := each(c.Actions, func(a actionDocument) planner.Action {
		action := planner.Action{
			Verb: a.Verb, Key: providers.Key{Kind: a.Kind, Name: a.Name}, Node: a.Node, Reason: a.Reason,
			Changes: a.Changes, Loses: a.Loses, Outage: a.Outage,
		}
		if a.HoldCode != "" {
			action.Hold = &planner.Hold{Code: a.HoldCode, Message: a.Held}
		}
		return action
	})
	var held, others []Batch
	for _, g := range groups(actions) {
		batch := Batch{Label: "pending", Preface: g.preface, Held: g.steps[0].Held(), Steps: each(g.steps, func(s *step) batchStep {
			return batchStep{Verb: s.Verb, Subject: s.String(), Why: s.why(), Impact: s.impact()}
		})}
		if g.hold != nil {
			batch.Label, batch.Why = g.label(), g.hold.Message
		}
		if batch.Held {
			held = append(held, batch)
		} else {
			others = append(others, batch)
		}
	}
	return append(held, others...)
}

// Matches reports whether each word of a filter is in something that an operator may look for.
func (c LiveCluster) Matches(filter string) bool {
	words := strings.Fields(strings.ToLower(filter))
	if len(words) == 0 {
		return true
	}
	details := []string{c.Name, c.Site, c.Condition, c.Attention, c.Commit, string(c.SleepPhase())}
	if c.Pause != nil {
		details = append(details, c.Pause.String())
	}
	if c.OpenShift != nil {
		details = append(details, c.OpenShift.headline())
	}
	for _, a := range c.Actions {
		details = append(details, string(a.HoldCode))
	}
	for _, n := range c.Nodes {
		details = append(append(details, n.Name), n.AllAddresses()...)
	}
	text := strings.ToLower(strings.Join(details, "\n"))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
