package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/autoscaler"
	"github.com/planctl/planctl/schema"
)

func newRenderAutoscalerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "autoscaler CLUSTER [DIR]",
		Short: "Print the manifests and the certificate of a cluster's autoscaler",
		Long: `Prints what runs Kubernetes' cluster-autoscaler in a cluster, and has it call a daemon that was started
with --autoscaler-listen. The certificate follows from the daemon's age key, and can scale only that cluster.
The output holds its private key. It uses no network.`,
		Example: `  planctl render autoscaler shop --age-key ~/planctl.key --address planctl.example.com:9465 | kubectl apply -f -`,
		Args:    cobra.RangeArgs(1, 2),
	}
	secrets := addSecrets(cmd)
	cmd.ValidArgsFunction = completeClusters(secrets)
	address := cmd.Flags().String("address", "", "`host:port` at which the cluster's pods reach the daemon")
	image := cmd.Flags().String("image", "", "`image` of the autoscaler (default: that for the plan's version of Kubernetes)")
	ttl := addPeriod(cmd, "ttl", 5*365*24*time.Hour, "how long the certificate lasts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, cluster, err := readCluster(cmd, secrets, dirArgument(args[1:]), args[0])
		if err != nil {
			return err
		}
		deployment := autoscaler.Deployment{Cluster: cluster, Address: *address, Image: cmp.Or(*image, autoscaler.DefaultImage(cluster))}
		switch {
		case p.Fleet.Sites[cluster.Site].Capabilities().ManagesSets:
			return fmt.Errorf("cluster %s needs none: on a Cluster API site, the chart runs an autoscaler of its own", cluster.Name)
		case !slices.ContainsFunc(cluster.Sets, func(set *schema.NodeSet) bool { return set.Autoscale != nil }):
			return fmt.Errorf("cluster %s has no autoscaled set; give one autoscale: {min: 0, max: 10} in place of replicas", cluster.Name)
		case deployment.Image == "":
			return errors.New("the plan does not tell the version of Kubernetes; name the autoscaler's image for it with --image")
		}
		authority, err := autoscaler.NewAuthority(p.AgeKey, p.Fleet.Name)
		if err != nil {
			return err
		}
		if deployment.Credentials, err = authority.Issue(cluster.Name, ttl.Duration); err != nil {
			return err
		}
		text, err := deployment.Manifests()
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}
