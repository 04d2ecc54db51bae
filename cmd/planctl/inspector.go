package main

import (
	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/backup"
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
func inspector(cmd *cobra.Command, backups *backup.Check) guest.Inspector {
	return guest.Checks{guest.Probes{}, etcd.Check{}, backups, installerCheck(cmd), kubernetesCheck(cmd)}
}

func backupCheck(cmd *cobra.Command) *backup.Check {
	folders, _ := cmd.Flags().GetStringArray(backupDirFlag) // A command without the flag allows none.
	return &backup.Check{Etcd: etcd.Check{}, Kubeadm: kubeadm.Distribution{}, Folders: folders}
}

func kubernetesCheck(cmd *cobra.Command) *kubernetes.Check {
	trusted, _ := cmd.Flags().GetBool(trustFlag) // A command without the flag trusts none.
	return &kubernetes.Check{Distributions: []guest.Distribution{openshift.Distribution{}, kubeadm.Distribution{}}, Trusted: trusted}
}
