package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/schema/load"
)

type serveCommand struct {
	*cobra.Command
	git                     *gitFlags
	status                  *statusFlags
	exposure                daemon.Exposure
	dir, listen, autoscaler string
	interval, driftInterval *period
	only                    *selection.Selection
	secrets                 *load.Secrets
	installers              *installers
	logFormat, logLevel     *choice
	coordinate              *choice
	dryRun                  bool
}

func newServeCommand() *cobra.Command {
	c := &serveCommand{Command: &cobra.Command{
		Use:   "serve (--repo URL | --dir DIR)",
		Short: "Follow a Git branch or a folder, and keep the sites in sync",
		Long: `Does what sync --yes does, continuously: whenever the plans change, and on a timer to find
drift. While the plans cannot be read it keeps the last good ones.

It serves a status page, /metrics, /healthz, /readyz, /api/v1/clusters and /webhook, and
logs to stderr. SIGTERM or Ctrl-C lets the writes in progress finish.

Each flag can also be set by a variable: --git-token-file by PLANCTL_GIT_TOKEN_FILE.
The flag wins. Commas separate the values of a flag that may be repeated.
An empty or misspelt variable stops the start.`,
		Example: `  planctl serve --repo https://git.example.com/ops/plans.git --branch main
  planctl serve --repo /srv/git/infra.git --path plans --interval 10s
  planctl serve --dir plans --listen 127.0.0.1:9500`,
		Args: cobra.NoArgs,
	}}
	flags := c.Flags()
	c.git, c.status = addGit(c.Command), addCommitStatus(c.Command)
	flags.StringVar(&c.dir, "dir", "", "`folder` to watch, in place of a repository")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:9464", "`address` of the status page, the metrics and the API")
	flags.StringVar(&c.autoscaler, "autoscaler-listen", "", "`address` at which the clusters' autoscalers are answered, over mutual TLS; needs --age-key")
	flags.StringVar(&c.exposure.ConfigFile, "web-config-file", "", "`file` that turns on TLS or basic authentication, in the format of Prometheus")
	flags.StringVar(&c.exposure.TokenFile, "web-token-file", "", "`file` with a token that the page, the API and the metrics then ask for")
	flags.StringVar(&c.exposure.WebhookSecretFile, "webhook-secret-file", "", "`file` with the secret that turns on /webhook")
	c.interval = addPeriod(c.Command, "interval", 30*time.Second, "how often to poll the repository or read the folder again")
	c.driftInterval = addPeriod(c.Command, "drift-interval", 0, "how often to look for drift (default: --interval)")
	c.only, c.secrets = addSelection(c.Command), addSecrets(c.Command)
	addImageDirs(c.Command)
	addBackupDirs(c.Command)
	addTrust(c.Command)
	c.installers = addInstallers(c.Command)
	flags.BoolVar(&c.dryRun, "dry-run", false, "report drift, and write nothing")
	c.coordinate = addChoice(c.Command, "coordinate", "", "how replicas divide the sites", "none", "kubernetes")
	c.logFormat = addChoice(c.Command, "log-format", "", "format of the log", "text", "json")
	c.logLevel = addChoice(c.Command, "log-level", "", "lowest level to log", "info", "debug", "warn", "error")
	c.PreRunE = func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd) }
	c.RunE = func(*cobra.Command, []string) error { return c.run() }
	return c.Command
}

func (c *serveCommand) run() error {
	if err := checkSecretFlags(c.secrets); err != nil {
		return err
	}
	if err := c.installers.open(c.dir); err != nil {
		return err
	}
	if err := c.exposure.Check(); err != nil {
		return err
	}
	switch {
	case c.git.URL == "" && c.dir == "":
		return errors.New("give either --repo URL or --dir DIR, or set PLANCTL_REPO or PLANCTL_DIR")
	case c.git.URL != "" && c.dir != "":
		return errors.New("give either --repo URL or --dir DIR, not both; PLANCTL_REPO and PLANCTL_DIR count as those")
	case c.git.URL != "":
		repo, err := gitsource.Open(c.status.fetchOptions(c.git))
		if err != nil {
			return err
		}
		defer repo.Close()
		return c.serve(daemon.Repository(repo, c.git.path, *c.secrets))
	case c.git.given() != "":
		return fmt.Errorf("--%s goes with --repo, not with --dir", c.git.given())
	}
	return c.serve(daemon.Folder(c.dir, *c.secrets))
}

func (c *serveCommand) serve(source daemon.Source, err error) error {
	if err != nil {
		return err
	}
	host, err := c.status.open(c.git, *c.only)
	if err != nil {
		return err
	}
	log, err := c.logger()
	if err != nil {
		return err
	}
	for _, name := range unusedVariables(c.Command) {
		log.Warn("no flag of serve matches this variable", "name", name)
	}
	replica, err := c.replica(log)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	autoscalers, err := c.listenForAutoscalers()
	if err != nil {
		return err
	}
	credentials := new(cloudWarnings).credentials(func(text string) { log.Warn("clouds.yaml has a warning", "problem", text) })
	backups := backupCheck(c.Command)
	return daemon.New(daemon.Options{
		Source:        source,
		Open:          opener(c.Command, credentials, func(text string) { log.Info(text) }),
		Inspector:     inspector(c.Command, backups),
		Backups:       backups,
		Interval:      c.interval.Duration,
		DriftInterval: cmp.Or(c.driftInterval.Duration, c.interval.Duration),
		Only:          c.only.Names,
		Selector:      c.only.Selector,
		AccessFlags:   accessFlags(c.Command, fromAnywhere),
		Holder:        holder(c.Command),
		Log:           log,
		Replica:       replica,
		Forge:         host,
		DryRun:        c.dryRun,
		Exposure:      c.exposure,
		Autoscalers:   autoscalers,
	}).Run(c.Context(), listener)
}

// listenForAutoscalers returns nil without --autoscaler-listen.
func (c *serveCommand) listenForAutoscalers() (listener net.Listener, err error) {
	switch {
	case c.autoscaler == "":
	case c.secrets.AgeKey == "":
		err = errors.New("--autoscaler-listen needs --age-key, from which its certificates follow; planctl keygen makes one")
	default:
		if listener, err = net.Listen("tcp", c.autoscaler); err != nil {
			err = fmt.Errorf("%w; choose another address with --autoscaler-listen", err)
		}
	}
	return listener, err
}

func (c *serveCommand) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.logLevel.value)); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: level}
	if c.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(c.ErrOrStderr(), options)), nil
	}
	return slog.New(slog.NewTextHandler(c.ErrOrStderr(), options)), nil
}
