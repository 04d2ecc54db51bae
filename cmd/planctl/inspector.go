package main

import (
	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/etcd"
	"github.com/planctl/planctl/reconcile/guest/kubeadm"
	"github.com/planctl/planctl/reconcile/guest/kubernetes"
	"github.com/planctl/planctl/reconcile/guest/openshift"
)

const trustFlag = "trust-kubeconfigs"

func addTrust(cmd *cobra.Command) {
	cmd.Flags().Bool(trustFlag, false, "let a kubeconfig run a command and name any file")
}

// inspector lists what planctl can know of the inside of the VMs. Kubernetes comes last, as it
// builds on what the others find.
func inspector(cmd *cobra.Command) guest.Inspector {
	return guest.Checks{guest.Probes{}, etcd.Check{}, kubernetesCheck(cmd)}
}

func kubernetesCheck(cmd *cobra.Command) *kubernetes.Check {
	trusted, _ := cmd.Flags().GetBool(trustFlag) // A command without the flag trusts none.
	return &kubernetes.Check{Distributions: []guest.Distribution{openshift.Distribution{}, kubeadm.Distribution{}}, Trusted: trusted}
}
