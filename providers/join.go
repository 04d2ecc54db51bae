package providers

import (
	"context"
	"crypto/ed25519"
	"net/netip"
)

// A Join is what a new node needs to become part of a kubeadm cluster. Its secrets are the node's
// own, and end with the join.
type Join struct {
	// Init is true for the one node that starts the cluster.
	Init bool
	// Nonce goes into the VM's mark, and is what its secrets are derived from.
	Nonce string
	// Token is a bootstrap token, as ID.SECRET.
	Token string
	// CertificateKey, in hex, opens the Secret kubeadm-certs. Only a voter has one.
	CertificateKey string
	// CAHash is empty until the first node has made the CA.
	CAHash string
	API    API
	// Handover is set for the node whose init starts from a backup.
	Handover *Handover
}

// A Handover is how a node gets a backup and the CAs: it waits for them on the API's port, with SSH.
type Handover struct {
	// HostKey is the node's own, and Client the only key that it lets in.
	HostKey ed25519.PrivateKey
	Client  ed25519.PublicKey
	// Bump is what the node adds to the backup's revision.
	Bump int64
}

// String keeps the secrets out of logs and errors.
func (j Join) String() string { return "the join " + j.Nonce }

// API is where a cluster's endpoint serves the Kubernetes API.
type API struct {
	// Internal is for the nodes, and Public for planctl and other clients. They may be the same.
	Internal netip.AddrPort `json:"internal,omitzero"`
	Public   netip.AddrPort `json:"public,omitzero"`
}

// Known reports whether the site has chosen both.
func (a API) Known() bool { return a.Internal.IsValid() && a.Public.IsValid() }

// JoinFailed begins the line with which a node says why it has not joined. The rest of the line is the cause.
const JoinFailed = "planctl: join failed: "

// A JoinReporter is a Provider that can read, without a network, why a node has not joined.
type JoinReporter interface {
	// ReadJoinReport returns the end of a VM's console, or of the report that stands in for it. The
	// text is the guest's, and may hold anything.
	ReadJoinReport(ctx context.Context, vm Object) (string, error)
}
