package kubernetes

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The checks are those of OpenShift's machine approver, with planctl's VMs for its Machines.
const (
	csrsPath      = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	clientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	servingSigner = "kubernetes.io/kubelet-serving"
	bootstrapper  = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	nodeUser      = "system:node:"

	// A client request comes between these times after its VM's creation.
	earliest = -10 * time.Second
	latest   = 2 * time.Hour
	// maxRefusals keeps a flood of requests from flooding the diff.
	maxRefusals = 20
)

var bootstrapperGroups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator"}

type csr struct {
	Metadata metadata
	Spec     struct {
		Request              []byte
		SignerName, Username string
		Groups, Usages       []string
	}
	Status struct{ Conditions conditions }
}

func (s *survey) findCSRs(ctx context.Context) {
	all, _, err := list[csr](ctx, s.client, request{path: csrsPath})
	if err != nil {
		s.failed(err)
	}
	refusals := 0
	for _, c := range all {
		if len(c.Status.Conditions) > 0 {
			continue
		}
		if step, err := s.judge(c); err == nil {
			s.step(step)
		} else if refusals++; refusals <= maxRefusals {
			s.note("csr %s is left alone: %v", c.Metadata.Name, err)
		}
	}
	if refusals > maxRefusals {
		s.note("csrs: %d more are left alone", refusals-maxRefusals)
	}
}

// judge returns the action that approves a request, or why there is none.
func (s *survey) judge(c csr) (planner.Action, error) {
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
		return hostName(vm) != hostOf(name) || vm.ID == "" || vm.Phase == providers.Deleting || vm.Phase == providers.Failed
	})
	if len(vms) != 1 {
		return planner.Action{}, fmt.Errorf("%.80q is not the name of exactly one of the cluster's VMs", name)
	}

	vm := vms[0]
	if !joins(vm.Mark.Role) {
		// It never has a Node, so its name would stay free for whoever asks.
		return planner.Action{}, fmt.Errorf("%s has the role %s, and is to be no Node", vm.Name, vm.Mark.Role)
	}
	step := actionOn(planner.Update, kindCSR, c.Metadata, "approve the client certificate of "+vm.Name)
	step.Node = vm.Name
	if c.Spec.SignerName == servingSigner {
		step.Reason = "approve the serving certificate of " + vm.Name
		return step, s.checkServing(c, asked, name, vm)
	}
	if vm.Created.IsZero() || s.sinceBirth(c.Metadata, vm) > latest {
		// A kubelet repeats its request under new names, but with the same key.
		step.Hold = planner.ApprovalHold("the request did not come within 2 hours of its VM's creation: "+
			"approve it if that VM is only now joining", "late csr", vm.ID, string(asked.RawSubjectPublicKeyInfo))
	}
	return step, s.checkClient(c, asked, name, vm)
}

func (s *survey) checkClient(c csr, asked *x509.CertificateRequest, name string, vm providers.Object) error {
	switch {
	case c.Spec.Username != bootstrapper:
		return fmt.Errorf("it comes from %.80q, not from the node bootstrapper", c.Spec.Username)
	case !slices.Equal(slices.Sorted(slices.Values(c.Spec.Groups)), bootstrapperGroups):
		return errors.New("its groups are not exactly the node bootstrapper's")
	case !usesOnly(c, "client auth"):
		return errors.New("its usages are not digital signature and client auth")
	case len(asked.DNSNames)+len(asked.IPAddresses)+len(asked.EmailAddresses)+len(asked.URIs) > 0:
		return errors.New("a client certificate has no alternative names")
	case name != hostName(vm):
		return fmt.Errorf("%.80q has a domain, and the VM is named %s", name, hostName(vm))
	case s.nodeOf[vm.ID] != nil || slices.ContainsFunc(s.nodes, func(n node) bool { return n.Metadata.Name == name }):
		return fmt.Errorf("%s has a Node already", name)
	case s.sinceBirth(c.Metadata, vm) < earliest:
		return fmt.Errorf("it is older than the VM %s", name)
	}
	return nil
}

func (s *survey) checkServing(c csr, asked *x509.CertificateRequest, name string, vm providers.Object) error {
	switch n := s.nodeOf[vm.ID]; {
	case c.Spec.Username != nodeUser+name:
		return fmt.Errorf("it comes from %.80q, not from the node that it names", c.Spec.Username)
	case !slices.Contains(c.Spec.Groups, "system:nodes") || !slices.Contains(c.Spec.Groups, "system:authenticated"):
		return errors.New("its groups lack system:nodes or system:authenticated")
	case !usesOnly(c, "server auth"):
		return errors.New("its usages are not digital signature and server auth")
	case n == nil || n.Metadata.Name != name:
		return fmt.Errorf("the VM %s has no Node of that name", vm.Name)
	case len(asked.EmailAddresses)+len(asked.URIs) > 0:
		return errors.New("it names an e-mail address or a URI")
	}
	// The addresses in the Node's status are the kubelet's own word, so only the site's count.
	for _, host := range asked.DNSNames {
		if host != name && host != hostName(vm) {
			return fmt.Errorf("%.80q is not a name of %s", host, vm.Name)
		}
	}
	for _, ip := range asked.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		if address = address.Unmap(); address != vm.Floating && !slices.Contains(vm.Addresses, address) {
			return fmt.Errorf("%s is not an address of %s", address, vm.Name)
		}
	}
	return nil
}

func usesOnly(c csr, purpose string) bool {
	usages := slices.DeleteFunc(slices.Clone(c.Spec.Usages), func(usage string) bool { return usage == "key encipherment" })
	return len(usages) == 2 && slices.Contains(usages, purpose) && slices.Contains(usages, "digital signature")
}

// approve relies on the UID: a request's spec never changes, so it is still the one that was judged.
func (s session) approve(ctx context.Context, a planner.Action) error {
	path := csrsPath + "/" + a.Name
	c, err := get[csr](ctx, s.client, path)
	switch {
	case err != nil:
		return err
	case c.Metadata.UID != a.Object.ID:
		return errors.New("another request has taken its name")
	case len(c.Status.Conditions) > 0:
		return nil
	}
	err = s.patch(ctx, path+"/approval", doc{
		"metadata": doc{"resourceVersion": c.Metadata.ResourceVersion},
		"status": doc{"conditions": []doc{{
			"type": "Approved", "status": "True", "reason": "PlanctlVM", "message": "planctl made the VM " + a.Node,
		}}},
	})
	if statusOf(err) == http.StatusConflict {
		return nil // Another approver was quicker, or the next pass tries again.
	}
	return err
}
