package main

import (
	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/etcd"
	"github.com/planctl/planctl/reconcile/guest/kubernetes"
)

const trustFlag = "trust-kubeconfigs"

func addTrust(cmd *cobra.Command) {
	cmd.Flags().Bool(trustFlag, false, "let a kubeconfig run a command and name any file")
}

// interior lists what planctl can know of the inside of the VMs. Kubernetes comes last, as it
// builds on what the others find.
func interior(cmd *cobra.Command) guest.Inspector {
	trusted, _ := cmd.Flags().GetBool(trustFlag) // A command without the flag trusts none.
	return guest.Aspects{guest.Probes{}, etcd.Aspect(), &kubernetes.Clusters{Trusted: trusted}}
}
