package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/guest/kubeadm"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const defaultUser = "planctl-admin"

type kubeconfigCommand struct {
	*cobra.Command
	secrets *load.Secrets
	ttl     *period
	user    string
	groups  []string
}

func newKubeconfigCommand() *cobra.Command {
	c := &kubeconfigCommand{Command: &cobra.Command{
		Use:   "kubeconfig CLUSTER [DIR]",
		Short: "Print a kubeconfig for a cluster",
		Long: `For a kubeadm cluster it reads the keys from the site, and signs a certificate that lasts 8 hours.
That is an administrator's, unless --user or --group is given. It cannot be revoked.

For a cluster with assets or a kubeconfig it prints that file's credential. With --ttl, --user
or --group it asks the cluster to sign a certificate instead.`,
		Example: `  planctl kubeconfig shop --age-key ~/planctl.key > shop.kubeconfig
  planctl kubeconfig shop --age-key ~/planctl.key --user dana --group viewers --ttl 1h`,
		Args: cobra.RangeArgs(1, 2),
	}}
	c.secrets, c.ttl = addSecrets(c.Command), addPeriod(c.Command, "ttl", 8*time.Hour, "how long the certificate lasts")
	c.Flags().StringVar(&c.user, "user", "", "`name` of the user in Kubernetes (default "+defaultUser+")")
	c.Flags().StringArrayVar(&c.groups, "group", nil, "`name` of a group of the user; may be repeated")
	addTrust(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error { return c.run(args[0], dirArgument(args[1:])) }
	return c.Command
}

func (c *kubeconfigCommand) run(name, dir string) error {
	p, cluster, err := readCluster(c.Command, c.secrets, dir, name)
	if err != nil {
		return err
	}
	var config *rest.Config
	switch {
	case cluster.Kubeadm != nil:
		config, err = c.fromKeys(p, cluster)
	case cluster.Kubeconfig != nil:
		config, err = c.fromPlan(cluster)
	default:
		err = errors.New("its plan has no kubeadm, assets or kubeconfig, so planctl has no way into it")
	}
	if err != nil {
		return fmt.Errorf("cluster %s: %w", name, err)
	}
	text, err := kubeconfig.Write(name, config)
	if err == nil {
		_, err = c.OutOrStdout().Write(text)
	}
	return err
}

// identity returns whom to sign for. Nobody who is named becomes an administrator unasked.
func (c *kubeconfigCommand) identity(adminGroup string) (user string, groups []string) {
	if c.user == "" && len(c.groups) == 0 {
		return defaultUser, []string{adminGroup}
	}
	return cmp.Or(c.user, defaultUser), c.groups
}

func (c *kubeconfigCommand) fromKeys(p plans, cluster *schema.Cluster) (*rest.Config, error) {
	if p.AgeKey == nil {
		return nil, planner.ErrNoAgeKey
	}
	view, err := p.observeCluster(c.Command, cluster, cluster.Site)
	if err != nil {
		return nil, err
	}
	user, groups := c.identity(kubeadm.AdminGroup)
	return kubeadm.Issue(view, user, groups, c.ttl.Duration)
}

func (c *kubeconfigCommand) fromPlan(cluster *schema.Cluster) (*rest.Config, error) {
	content, err := cluster.Kubeconfig.Bytes()
	if err != nil {
		return nil, err
	}
	config, err := kubeconfig.Config(content, cluster.Kubernetes.Files, kubernetesCheck(c.Command).Trusted)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s is refused: %w", cluster.Kubeconfig, err)
	}
	if !c.Flags().Changed("ttl") && c.user == "" && len(c.groups) == 0 {
		fmt.Fprintf(c.ErrOrStderr(), "This is the credential of %s. For one that ends sooner, add --ttl.\n", report.Printable(cluster.Kubeconfig.Name))
		return config, nil
	}
	if cluster.Assets == "" && c.user == "" && len(c.groups) == 0 {
		return nil, errors.New("planctl does not know which group administers it; name one with --group")
	}
	user, groups := c.identity(openshift.AdminGroup)
	ctx, cancel := context.WithTimeout(c.Context(), observeTimeout)
	defer cancel()
	return kubeconfig.Request(ctx, config, user, groups, c.ttl.Duration)
}
