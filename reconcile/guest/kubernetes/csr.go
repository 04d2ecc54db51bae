package kubernetes

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	clientSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	servingSigner = certificatesv1.KubeletServingSignerName
	nodeUser      = "system:node:"

	// A client request comes between these times after its VM's creation.
	earliest = -10 * time.Second
	latest   = 2 * time.Hour
	// maxRefusals keeps a flood of requests from flooding the diff.
	maxRefusals = 20
)

type csr = certificatesv1.CertificateSigningRequest

func (s *inspection) findCSRs(ctx context.Context) {
	all, _, err := kubeconfig.List[csr](ctx, s.certificates.CertificateSigningRequests().List, metav1.ListOptions{})
	if err != nil {
		s.readFailed(err)
	}
	refusals := 0
	for i := range all {
		c := &all[i]
		if len(c.Status.Conditions) > 0 {
			continue
		}
		a, err := s.review(c)
		if err == nil {
			s.add(a)
			continue
		}
		refusals++
		if refusals <= maxRefusals {
			s.note("csr %s is left alone: %v", c.Name, err)
		}
	}
	if refusals > maxRefusals {
		s.note("csrs: %d more are left alone", refusals-maxRefusals)
	}
}

// review returns the action that approves a request, or why there is none.
func (s *inspection) review(c *csr) (planner.Action, error) {
	if c.Spec.SignerName != clientSigner && c.Spec.SignerName != servingSigner {
		return planner.Action{}, fmt.Errorf("its signer %q is not a kubelet's", c.Spec.SignerName)
	}
	block, _ := pem.Decode(c.Spec.Request)
	if block == nil {
		return planner.Action{}, errors.New("its request is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || asked.CheckSignature() != nil {
		return planner.Action{}, errors.New("its request is damaged")
	}
	name, isNode := strings.CutPrefix(asked.Subject.CommonName, nodeUser)
	if !isNode || !slices.Equal(asked.Subject.Organization, []string{"system:nodes"}) {
		return planner.Action{}, errors.New("its subject is not O=system:nodes, CN=system:node:NAME")
	}
	vms := slices.DeleteFunc(slices.Clone(s.vms), func(vm providers.Object) bool {
		return guest.HostName(vm) != guest.ShortName(name) || vm.ID == "" || vm.Phase == providers.Deleting || vm.Phase == providers.Failed
	})
	if len(vms) != 1 {
		return planner.Action{}, fmt.Errorf("%.80q is not the name of exactly one of the cluster's VMs", name)
	}

	vm := vms[0]
	if !vm.Mark.Role.Joins() {
		// It never has a Node, so its name would stay free for whoever asks.
		return planner.Action{}, fmt.Errorf("%s has the role %s, and is to be no Node", vm.Name, vm.Mark.Role)
	}
	a := actionOn(planner.Update, kindCSR, c.ObjectMeta, "approve the client certificate of "+vm.Name)
	a.Node = vm.Name
	if c.Spec.SignerName == servingSigner {
		a.Reason = "approve the serving certificate of " + vm.Name
		if vm.SelfReported && len(asked.IPAddresses) > 0 {
			a.Hold = planner.ApprovalHold(fmt.Sprintf("only the guest says that %s is its address: approve it if that is so, or pin the address", asked.IPAddresses[0]),
				"self-reported address", vm.ID, fmt.Sprint(asked.IPAddresses))
		}
		return a, s.checkServing(c, asked, name, vm)
	}
	if !s.overslept(c, name, vm) && (vm.Created.IsZero() || s.createdAfter(c.ObjectMeta, vm) > latest) {
		// A kubelet repeats its request under new names, but with the same key.
		a.Hold = planner.ApprovalHold("the request did not come within 2 hours of its VM's creation: "+
			"approve it if that VM is only now joining", "late csr", vm.ID, string(asked.RawSubjectPublicKeyInfo))
	}
	return a, s.checkClient(c, asked, name, vm)
}

// overslept reports whether a request may be that of a kubelet whose certificate has expired during a sleep: it
// comes soon after planctl has started the VM, whose Node has said nothing since.
func (s *inspection) overslept(c *csr, name string, vm providers.Object) bool {
	n, woken := s.nodeOf[vm.ID], s.view.State().Sleep.Woken
	after := c.CreationTimestamp.Add(-s.skew).Sub(woken)
	return n != nil && n.Name == name && vm.Phase == providers.Ready && s.silentSince(n, woken) && after >= earliest && after <= latest
}

func (s *inspection) checkClient(c *csr, asked *x509.CertificateRequest, name string, vm providers.Object) error {
	if err := s.distribution.CheckRequester(c.Spec.Username, c.Spec.Groups); err != nil {
		return err
	}
	switch {
	case !usesOnly(c, certificatesv1.UsageClientAuth):
		return errors.New("its usages are not digital signature and client auth")
	case len(asked.DNSNames)+len(asked.IPAddresses)+len(asked.EmailAddresses)+len(asked.URIs) > 0:
		return errors.New("a client certificate has no alternative names")
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("%.80q cannot be the name of a Node", name)
	case s.overslept(c, name, vm):
	case s.nodeOf[vm.ID] != nil || slices.ContainsFunc(s.nodes, func(n corev1.Node) bool { return n.Name == name }):
		return fmt.Errorf("%s has a Node already", name)
	case s.createdAfter(c.ObjectMeta, vm) < earliest:
		return fmt.Errorf("it is older than the VM %s", name)
	}
	return nil
}

func (s *inspection) checkServing(c *csr, asked *x509.CertificateRequest, name string, vm providers.Object) error {
	switch n := s.nodeOf[vm.ID]; {
	case c.Spec.Username != nodeUser+name:
		return fmt.Errorf("it comes from %.80q, not from the node that it names", c.Spec.Username)
	case !slices.Contains(c.Spec.Groups, "system:nodes") || !slices.Contains(c.Spec.Groups, "system:authenticated"):
		return errors.New("its groups lack system:nodes or system:authenticated")
	case !usesOnly(c, certificatesv1.UsageServerAuth):
		return errors.New("its usages are not digital signature and server auth")
	case n == nil || n.Name != name:
		return fmt.Errorf("the VM %s has no Node of that name", vm.Name)
	case len(asked.EmailAddresses)+len(asked.URIs) > 0:
		return errors.New("it names an e-mail address or a URI")
	}
	// The addresses in the Node's status are the kubelet's own word, so only the site's count.
	for _, host := range asked.DNSNames {
		if host != name && !slices.Contains(s.knownNames(vm), host) {
			return fmt.Errorf("%.80q is not a name of %s", host, vm.Name)
		}
	}
	for _, ip := range asked.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		address = address.Unmap()
		if address != vm.Floating && !slices.Contains(vm.Addresses, address) {
			return fmt.Errorf("%s is not an address of %s", address, vm.Name)
		}
	}
	return nil
}

func usesOnly(c *csr, purpose certificatesv1.KeyUsage) bool {
	usages := slices.DeleteFunc(slices.Clone(c.Spec.Usages), func(usage certificatesv1.KeyUsage) bool {
		return usage == certificatesv1.UsageKeyEncipherment
	})
	return len(usages) == 2 && slices.Contains(usages, purpose) && slices.Contains(usages, certificatesv1.UsageDigitalSignature)
}

// approve relies on the UID: a request's spec never changes, so it is still the one that was reviewed.
func (s session) approve(ctx context.Context, a planner.Action) error {
	requests := s.certificates.CertificateSigningRequests()
	c, err := requests.Get(ctx, a.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return err
	case string(c.UID) != a.Object.ID:
		return errors.New("another request has taken its name")
	case len(c.Status.Conditions) > 0:
		return nil
	}
	patch, err := patchFor(c, func(c *csr) {
		c.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
			Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "PlanctlVM", Message: "planctl made the VM " + a.Node,
		}}
	})
	if err != nil {
		return err
	}
	_, err = requests.Patch(ctx, a.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "approval")
	if apierrors.IsConflict(err) {
		return nil // Another approver was quicker, or the next pass tries again.
	}
	return err
}
