package planner

import (
	"crypto/ed25519"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A node of a kubeadm cluster joins by itself, once the guest's actions have given it a token.

// A Join is how far one VM has got with that.
type Join struct {
	// Waits says why its turn has not come.
	Waits string
	// Began is when it could first become ready, if that is known.
	Began time.Time
	// Registered is true once it has a Node.
	Registered bool
	// Failure is the cause that the node itself has given.
	Failure string
	// Lacks says what a person has to do before it can be ready.
	Lacks string
	// AwaitsBackup is true while the new ctlplane of a restore listens for it.
	AwaitsBackup bool
}

// Joining reports whether a VM may yet fail to join. A voter has its Node before it is done.
func (v View) Joining(vm providers.Object) bool {
	state := v.State()
	join, known := v.Guest.Joins[vm.ID]
	adding := state.VoterChange.Is(providers.AddVoter, vm.Name)
	first := !state.Formed && slices.Contains(state.Voters, vm.Name) || state.Kubeadm.Restore.Rebuilds(vm.Name)
	return vm.Mark.Nonce != "" && vm.Phase == providers.Ready && (adding || first || known && !join.Registered)
}

// standInAPI is as long as an address gets, so that boot data is never larger than it was measured.
var standInAPI = netip.MustParseAddrPort("[2001:db8f:ffff:ffff:ffff:ffff:ffff:ffff]:65535")

// joinOf returns what a node would be created with.
func (p *nodePlan) joinOf(n *node) *providers.Join {
	if p.cluster.Kubeadm == nil || !n.set.Role.Joins() {
		return nil
	}
	// No two VMs of a name are planned in the same instant.
	vm := clusterkeys.VM{Node: n.name, Nonce: strconv.FormatInt(p.view.Now.UnixNano(), 36)}
	join := &providers.Join{Init: p.initializes() && p.isVoter(n), Nonce: vm.Nonce, API: p.state.API, CAHash: p.caHash()}
	var keys clusterkeys.Keys
	if p.keys != nil {
		keys = *p.keys
	}
	if !join.API.Known() {
		join.API = providers.API{Internal: standInAPI, Public: standInAPI}
	}
	join.Token = keys.Token(vm).Bearer()
	if n.set.Voter {
		join.CertificateKey = hex.EncodeToString(keys.CertificateKey(vm))
	}
	if n == p.rebuilt {
		host, client := keys.HandoverKeys(vm)
		join.Init, join.Handover = true, &providers.Handover{HostKey: host, Client: client.Public().(ed25519.PublicKey), Bump: p.revisionBump()}
	}
	return join
}

func (p *nodePlan) caHash() string {
	if p.pin == "" && p.keys != nil && p.keys.PKI != nil {
		p.pin, _ = p.keys.PKI.CAHash() // It was parsed before it was sealed.
	}
	return p.pin
}

// holdJoins keeps nodes from being created with stand-ins, or when they could not join.
func (p *nodePlan) holdJoins() {
	if p.cluster.Kubeadm == nil {
		return
	}
	for _, n := range p.nodes {
		if n.set == nil || !n.set.Role.Joins() || n.superseded || n.vm != nil && isLive(n.vm) {
			continue
		}
		if !p.view.Forecast && (p.keys == nil || !p.state.API.Known()) {
			n.holdCreate(hold(HoldTurn, "waits for the cluster's keys and its endpoint"))
		}
		n.holdCreate(p.joinHold(n.set))
	}
}

// leaveInitToOne makes all new voters wait but the one that is to run init, and returns the voters.
func (p *nodePlan) leaveInitToOne(planned []*node) []*node {
	first := filter(planned, func(n *node) bool { return n.vm != nil })
	if i := slices.IndexFunc(planned, func(n *node) bool { return n.role == schema.RoleCtlplane }); len(first) == 0 && i >= 0 {
		first = planned[i : i+1]
	}
	for _, n := range planned {
		if !slices.Contains(first, n) {
			n.addHold(afterFirstCtlplane())
		}
	}
	return first
}

func afterFirstCtlplane() *Hold {
	return hold(HoldTurn, "voters join one at a time, once the first has started the cluster")
}

// unjoined is the rule that replaces a node which has failed to join, once the plan gives it something
// else to try. It has run nothing, so that takes neither approval nor a rollout. A first ctlplane that
// has not failed needs approval: its init may have ended out of planctl's reach.
func (p *nodePlan) unjoined(n *node) (decision, bool) {
	first, failed := n.set.Voter && p.initializes(), n.join.Failure != "" && !n.join.Registered
	d := decision{verb: Replace}
	switch {
	case failed && len(n.differences()) > 0 && (first || !n.set.Voter):
		d.reason = "it has failed to join, and the plan has changed: " + describe(n.differences())
	case first && n.outdated() && p.view.Guest.Collected == nil:
		d.reason, d.approvalID = describe(n.changes), approvalOf(string(Replace), n.vm, n.changes)
		if !approved(p.state, d.approvalID) {
			d.hold = hold(HoldApproval, "it starts the cluster with the plan as it was: approve to start over").until(d.approvalID)
		}
	default:
		return decision{}, false
	}
	d.addHold(p.keepVMHold(n))
	d.addHold(p.successorHold(n))
	return d, true
}

// entersEtcd reports whether a node may make itself a voter at any moment. Its joining cannot be
// cancelled then: if its VM went just after that, the others could be left without a quorum.
func (p *nodePlan) entersEtcd(n *node) bool {
	m := p.membershipOf(n)
	if !m.etcd.NodesJoin || m.present() || m.vmNotRunning() || n.set == nil || n.request.force {
		return false
	}
	return n.join.Waits == "" && n.join.Failure == "" && !p.view.older(n.vm, n.readyTimeout())
}

// stall returns why a node that is on and not ready is not waited for.
func (p *nodePlan) stall(n *node) *Hold {
	switch {
	case n.join.Failure != "" && n.set != nil && n.set.Voter && !p.initializes() && n != p.rebuilt:
		return hold(HoldFailed, "%s does not try again: mend the plan, or fix the cause and retire it. Leave its VM on, as etcd may need its vote", n.name)
	case n.join.Failure != "":
		return hold(HoldFailed, "%s does not try again: mend the plan, or fix the cause and delete its VM", n.name)
	case p.rebuilt != nil && n.role == schema.RoleWorker:
		return hold(HoldTurn, "waits until the restore has ended")
	case n.join.Lacks != "":
		return hold(HoldBlocked, "%s", n.join.Lacks)
	case n.join.Waits != "":
		return hold(HoldTurn, "%s", n.join.Waits)
	}
	return nil
}

// unsoundLimit is how long a change waits for an etcd that is reached through the API. That is out
// of reach for a moment whenever the endpoint moves to another ctlplane.
const unsoundLimit = 3 * time.Minute

// awaitEtcd keeps a sync going while what holds its work may only be such a moment.
func (p *nodePlan) awaitEtcd() {
	etcd := p.view.Guest.Etcd
	if p.cluster.Kubeadm == nil || !p.state.Formed || p.state.Kubeadm.Restore != nil || etcd == nil || etcd.Sound() || p.view.Now.Sub(etcd.Since) > unsoundLimit {
		return
	}
	failed := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.set != nil && n.set.Voter && (n.join.Failure != "" || n.join.Lacks != "") })
	held := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.hold != nil && !n.hold.approvable() })
	if !failed && (held || p.state.VoterChange != nil || len(p.state.Nodes) > 0) {
		p.actions = append(p.actions, Action{
			Verb: Wait, Key: providers.Key{Kind: kindCluster, Name: p.cluster.Name}, Site: p.cluster.Site, Reason: "not all of etcd answers yet",
		})
	}
}
