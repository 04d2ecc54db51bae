package kubeadm

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

// certificateRefresh is how long a certificate that a person has renewed may go unseen.
const certificateRefresh = time.Hour

// inspectCertificates returns those of the API servers, and the end of the CAs. kubeadm signs all of a voter's
// certificates together, so that one stands for the rest.
func (s session) inspectCertificates(ctx context.Context, nodes guest.Nodes) planner.GuestState {
	found := planner.GuestState{Certificates: map[string]planner.Certificate{}, CredentialsExpire: firstEnd(s.keys.PKI)}
	for _, vm := range s.view.VMs() {
		if known, isKnown := s.view.Guest.Certificates[vm.ID]; isKnown {
			found.Certificates[vm.ID] = known
		}
	}
	if !s.view.State().Formed {
		// The first kubelet may have no certificate of its own yet, and so forward no port.
		return found
	}
	due := slices.DeleteFunc(s.servingVoters(nodes), func(vm providers.Object) bool {
		return s.isRecent(found.Certificates[vm.ID].Read, certificateRefresh)
	})
	read, errs := askEach(due, func(vm providers.Object) (*x509.Certificate, error) { return s.apiServers().Certificate(ctx, vm) })
	for i, vm := range due {
		if errs[i] != nil {
			found.Notes = append(found.Notes, fmt.Sprintf("the certificate of the API server on %s cannot be read: %s", vm.Name, kubeconfig.Outage(errs[i])))
			continue
		}
		found.Certificates[vm.ID] = planner.Certificate{Issued: read[i].NotBefore, Expires: read[i].NotAfter, Read: s.view.Now}
	}
	return found
}

// isRecent also takes a site's clock that was set back.
func (s session) isRecent(read time.Time, limit time.Duration) bool {
	return s.view.Now.Sub(read).Abs() < limit
}

// firstEnd returns when the first of the CAs expires.
func firstEnd(pki *clusterkeys.PKI) (end time.Time) {
	for _, ca := range []clusterkeys.Pair{pki.CA, pki.FrontProxyCA, pki.EtcdCA} {
		if chain, err := cert.ParseCertsPEM([]byte(ca.Public)); err == nil && (end.IsZero() || chain[0].NotAfter.Before(end)) {
			end = chain[0].NotAfter
		}
	}
	return end
}
