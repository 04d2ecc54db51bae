// Package demo runs the real daemon against the sandbox and a temporary Git repository.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/schema/load"
)

// Options configures the demo.
type Options struct {
	// Out gets the steps and their results, and Log the daemon's log.
	Out, Log io.Writer
	Colour   bool
	// Keep stays up after the last step, until the context ends.
	Keep bool
	// Opener is given credentials for the sandbox and nothing else.
	Opener func(clouds.Env) daemon.Opener
}

// A session is one run of the demo, with its cloud, repository and daemon.
type session struct {
	Options
	root       string
	cloud      *sandbox.Cloud
	cloudsFile string
	repository *repository
	open       daemon.Opener
	daemon     *daemon.Daemon
	daemonURL  string
	logLevel   slog.LevelVar
}

// Run runs the steps, checks each result in the sandbox, and removes what it made.
func Run(ctx context.Context, options Options) (err error) {
	s := &session{Options: options, cloud: sandbox.New(sandbox.Options{})}
	s.root, err = os.MkdirTemp("", "planctl-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.root)
	s.repository, err = newRepository(s.root)
	if err != nil {
		return err
	}
	stopCloud, err := s.startCloud(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopCloud()) }()
	stopDaemon, err := s.startDaemon(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopDaemon()) }()

	if err := s.runSteps(ctx); err != nil || !s.Keep {
		return err
	}
	return s.keepRunning(ctx)
}

func (s *session) startCloud(ctx context.Context) (stop func() error, err error) {
	url, stop, err := listen(ctx, func(ctx context.Context, listener net.Listener) error {
		return daemon.ServeHTTP(ctx, listener, s.cloud)
	})
	if err != nil {
		return nil, err
	}
	s.cloudsFile = filepath.Join(s.root, "clouds.yaml")
	s.open = s.Opener(clouds.FromFile(s.cloudsFile))
	if err := WriteCloudsFile(s.cloudsFile, url); err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}

func (s *session) startDaemon(ctx context.Context) (stop func() error, err error) {
	if err := s.repository.edit(fleetFile, fleetPlan); err != nil {
		return nil, err
	}
	if _, err := s.repository.push("Start the fleet"); err != nil {
		return nil, err
	}
	repo, err := gitsource.Open(gitsource.Options{URL: s.repository.bare, CacheDir: filepath.Join(s.root, "cache")})
	if err != nil {
		return nil, err
	}
	source, err := daemon.Repository(repo, "", load.Secrets{})
	if err != nil {
		return nil, err
	}
	s.logLevel.Set(slog.LevelWarn)
	s.daemon = daemon.New(daemon.Options{
		Source: source, Open: s.open, Holder: "planctl demo",
		Interval: 250 * time.Millisecond, DriftInterval: 5 * time.Second,
		Log: slog.New(slog.NewTextHandler(s.Log, &slog.HandlerOptions{Level: &s.logLevel})),
	})
	s.daemonURL, stop, err = listen(ctx, s.daemon.Run)
	return stop, err
}

// listen runs a server on loopback until stop is called. A signal does not end it, since
// the cloud must outlive the daemon.
func listen(ctx context.Context, serve func(context.Context, net.Listener) error) (url string, stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener) }()
	return "http://" + listener.Addr().String(), func() error {
		cancel()
		return <-served
	}, nil
}

const keepHelp = `
The daemon is still running, and its log follows. In another terminal, bring the
cluster back and watch it:

  git clone %[1]s %[2]s
  cd %[2]s
  git checkout HEAD~1 -- %[3]s
  export OS_CLIENT_CONFIG_FILE=%[4]s
  %[5]s diff
  git -c user.name=demo -c user.email=demo@planctl.invalid commit -am 'Bring edge back'
  git push
  %[5]s status
  curl -s %[6]s/metrics | grep ^planctl_nodes_ready

Ctrl-C ends the demo and removes all of it, the clone too.
`

func (s *session) keepRunning(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	word := report.ShellWord
	fmt.Fprintf(s.Out, keepHelp, word(s.repository.bare), word(filepath.Join(s.root, "plans")),
		clusterFile, word(s.cloudsFile), word(program), s.daemonURL)
	s.logLevel.Set(slog.LevelInfo)
	<-ctx.Done()
	return nil
}
