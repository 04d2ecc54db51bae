package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/reconcile/guest/kubeadm"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	defaultUser = "planctl-admin"
	// ingressLimit is short, as the kubeconfig is wanted most when the cluster is in trouble.
	ingressLimit = 5 * time.Second
)

type kubeconfigCommand struct {
	*cobra.Command
	secrets   *load.Secrets
	ttl       *period
	user      string
	groups    []string
	kubeadmin bool
}

func newKubeconfigCommand() *cobra.Command {
	c := &kubeconfigCommand{Command: &cobra.Command{
		Use:   "kubeconfig CLUSTER [DIR]",
		Short: "Print a kubeconfig for a cluster",
		Long: `For a kubeadm cluster it reads the keys from the site, and signs a certificate that lasts 8 hours.
That is an administrator's, unless --user or --group is given. It cannot be revoked.

For a cluster with openshift.install it reads the installer's kubeconfig from the site, and adds the
ingress CA, which oc login needs, if the cluster answers. For one with assets or a kubeconfig it prints
that file's credential. With --ttl, --user or --group it asks either to sign a certificate instead.`,
		Example: `  planctl kubeconfig shop --age-key ~/planctl.key > shop.kubeconfig
  planctl kubeconfig shop --age-key ~/planctl.key --user dana --group viewers --ttl 1h
  planctl kubeconfig edge --age-key ~/planctl.key --kubeadmin`,
		Args: cobra.RangeArgs(1, 2),
	}}
	c.secrets, c.ttl = addSecrets(c.Command), addPeriod(c.Command, "ttl", 8*time.Hour, "how long the certificate lasts")
	c.Flags().StringVar(&c.user, "user", "", "`name` of the user in Kubernetes (default "+defaultUser+")")
	c.Flags().StringArrayVar(&c.groups, "group", nil, "`name` of a group of the user; may be repeated")
	c.Flags().BoolVar(&c.kubeadmin, "kubeadmin", false, "print only the password of OpenShift's user kubeadmin")
	addTrust(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error { return c.run(args[0], dirArgument(args[1:])) }
	return c.Command
}

func (c *kubeconfigCommand) run(name, dir string) error {
	if c.kubeadmin && c.wantsCertificate() {
		return errors.New("--kubeadmin prints a password, and --ttl, --user and --group are for a certificate; give one or the other")
	}
	p, cluster, err := readCluster(c.Command, c.secrets, dir, name)
	if err != nil {
		return err
	}
	produce := c.kubeconfig
	if c.kubeadmin {
		produce = c.password
	}
	text, err := produce(p, cluster)
	if err != nil {
		return fmt.Errorf("cluster %s: %w", name, err)
	}
	_, err = c.OutOrStdout().Write(text)
	return err
}

func (c *kubeconfigCommand) kubeconfig(p plans, cluster *schema.Cluster) (text []byte, err error) {
	var config *rest.Config
	switch {
	case cluster.Kubeconfig != nil:
		config, err = c.fromPlan(cluster)
	case cluster.Kubeadm != nil:
		config, err = c.fromAuthority(p, cluster)
	case cluster.InstallsOpenShift():
		config, err = c.fromInstaller(p, cluster)
	default:
		err = errors.New("its plan has no kubeadm, assets or kubeconfig, and no openshift.install, so planctl has no way into it")
	}
	if err != nil {
		return nil, err
	}
	return kubeconfig.Write(cluster.Name, config)
}

func (c *kubeconfigCommand) password(p plans, cluster *schema.Cluster) ([]byte, error) {
	file := cluster.Kubeadmin
	if cluster.InstallsOpenShift() {
		view, err := c.observeKeys(p, cluster)
		if err != nil {
			return nil, err
		}
		assets, err := openshift.AssetsOf(view)
		if err != nil {
			return nil, err
		}
		file = schema.NewFile("the installer's output", []byte(assets.KubeadminPassword))
	}
	if file == nil {
		return nil, errors.New("its plan has neither openshift.install nor assets, so planctl has no password of kubeadmin")
	}
	content, err := file.Bytes()
	if err != nil {
		return nil, err
	}
	words := bytes.Fields(manifests.Text(content))
	if len(words) != 1 {
		return nil, fmt.Errorf("%s does not hold one password", file)
	}
	return fmt.Appendf(nil, "%s\n", words[0]), nil
}

func (c *kubeconfigCommand) wantsCertificate() bool {
	return c.Flags().Changed("ttl") || c.user != "" || len(c.groups) > 0
}

// identity returns whom to sign for. Nobody who is named becomes an administrator unasked.
func (c *kubeconfigCommand) identity(adminGroup string) (user string, groups []string) {
	if c.user == "" && len(c.groups) == 0 {
		return defaultUser, []string{adminGroup}
	}
	return cmp.Or(c.user, defaultUser), c.groups
}

func (c *kubeconfigCommand) observeKeys(p plans, cluster *schema.Cluster) (planner.View, error) {
	if p.AgeKey == nil {
		return planner.View{}, planner.ErrNoAgeKey
	}
	return p.observeCluster(c.Command, cluster, cluster.Site)
}

func (c *kubeconfigCommand) fromAuthority(p plans, cluster *schema.Cluster) (*rest.Config, error) {
	view, err := c.observeKeys(p, cluster)
	if err != nil {
		return nil, err
	}
	user, groups := c.identity(kubeadm.AdminGroup)
	return kubeadm.Issue(view, user, groups, c.ttl.Duration)
}

// fromInstaller names the server as the installer does, wherever planctl itself reaches it.
func (c *kubeconfigCommand) fromInstaller(p plans, cluster *schema.Cluster) (*rest.Config, error) {
	view, err := c.observeKeys(p, cluster)
	if err != nil {
		return nil, err
	}
	config, err := openshift.AdminConfig(view)
	if err != nil {
		return nil, err
	}
	dialled := openshift.AtEndpoint(config, view)
	if c.wantsCertificate() {
		signed, err := c.request(dialled)
		if err != nil {
			return nil, err
		}
		signed.Host, signed.ServerName = config.Host, config.ServerName
		config = signed
	} else {
		fmt.Fprintln(c.ErrOrStderr(), "This is the installer's credential, which lasts ten years. For one that ends sooner, add --ttl.")
	}
	ctx, cancel := context.WithTimeout(c.Context(), ingressLimit)
	defer cancel()
	ingress, err := openshift.IngressCA(ctx, dialled)
	if err != nil {
		fmt.Fprintf(c.ErrOrStderr(), "It lacks the ingress CA, which oc login needs (%s). Ask again once the install is complete and the API answers.\n", report.Printable(err.Error()))
	}
	config.CAData = slices.Concat(ingress, config.CAData)
	return config, nil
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
	if !c.wantsCertificate() {
		fmt.Fprintf(c.ErrOrStderr(), "This is the credential of %s. For one that ends sooner, add --ttl.\n", report.Printable(cluster.Kubeconfig.Name))
		return config, nil
	}
	if cluster.Assets == "" && !cluster.InstallsOpenShift() && c.user == "" && len(c.groups) == 0 {
		return nil, errors.New("planctl does not know which group administers it; name one with --group")
	}
	return c.request(config)
}

// request has the cluster sign a certificate.
func (c *kubeconfigCommand) request(config *rest.Config) (*rest.Config, error) {
	user, groups := c.identity(openshift.AdminGroup)
	ctx, cancel := context.WithTimeout(c.Context(), observeTimeout)
	defer cancel()
	return kubeconfig.Request(ctx, config, user, groups, c.ttl.Duration)
}
