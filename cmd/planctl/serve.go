package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/daemon"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/schema"
)

type serveCommand struct {
	*cobra.Command
	repo, branch, path, dir, listen string
	interval, driftInterval         *period
	only                            *nameList
	secrets                         *schema.Secrets
	logFormat, logLevel             *choice
}

func newServeCommand() *cobra.Command {
	c := &serveCommand{Command: &cobra.Command{
		Use:   "serve (--repo URL | --dir DIR)",
		Short: "Follow a Git branch or a folder, and keep the sites in step",
		Long: `Does what sync --yes does, for ever: whenever the plans change, and on a timer to find
drift. While the plans cannot be read it goes on with the last good ones.

It serves /metrics, /healthz, /readyz and /api/v1/clusters, and logs to stderr.
SIGTERM or Ctrl-C lets the writes under way finish.`,
		Example: `  planctl serve --repo https://git.example.com/ops/plans.git --branch main
  planctl serve --repo /srv/git/infra.git --path plans --interval 10s
  planctl serve --dir plans --listen 127.0.0.1:9500`,
		Args: cobra.NoArgs,
	}}
	flags := c.Flags()
	flags.StringVar(&c.repo, "repo", "", "Git repository to poll, by `URL` or local path")
	flags.StringVar(&c.branch, "branch", "", "branch to follow (default: the repository's own)")
	flags.StringVar(&c.path, "path", "", "folder of the plans within the repository (default: its root)")
	flags.StringVar(&c.dir, "dir", "", "folder to watch, in place of a repository")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:9464", "`address` of the metrics and the API")
	c.interval = addPeriod(c.Command, "interval", 30*time.Second, "how often to poll the repository or read the folder again")
	c.driftInterval = addPeriod(c.Command, "drift-interval", 0, "how often to look for drift (default: --interval)")
	c.only, c.secrets = addClusters(c.Command), addSecrets(c.Command)
	addImageDirs(c.Command)
	addTrust(c.Command)
	c.logFormat = addChoice(c.Command, "log-format", "", "format of the log", "text", "json")
	c.logLevel = addChoice(c.Command, "log-level", "", "least level to log", "info", "debug", "warn", "error")
	c.RunE = func(*cobra.Command, []string) error { return c.run() }
	return c.Command
}

func (c *serveCommand) run() error {
	if err := checkSecretFlags(c.secrets); err != nil {
		return err
	}
	switch {
	case (c.repo == "") == (c.dir == ""):
		return errors.New("give either --repo URL or --dir DIR")
	case c.repo != "":
		repo, err := gitsource.Open(gitsource.Options{URL: c.repo, Branch: c.branch})
		if err != nil {
			return err
		}
		defer repo.Close()
		return c.serve(daemon.Repository(repo, c.path, *c.secrets))
	case c.branch != "" || c.path != "":
		return errors.New("--branch and --path go with --repo, not with --dir")
	}
	return c.serve(daemon.Folder(c.dir, *c.secrets))
}

func (c *serveCommand) serve(source daemon.Source, err error) error {
	if err != nil {
		return err
	}
	log, err := c.logger()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	return daemon.New(daemon.Options{
		Source:        source,
		Open:          opener(c.Command, clouds.System(), func(text string) { log.Info(text) }),
		Interior:      interior(c.Command),
		Interval:      c.interval.Duration,
		DriftInterval: cmp.Or(c.driftInterval.Duration, c.interval.Duration),
		Only:          *c.only,
		Holder:        holder(c.Command),
		Log:           log,
	}).Run(c.Context(), listener)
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
