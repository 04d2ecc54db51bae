package installertest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// Name is that of the real program.
const Name = "openshift-install"

// The exit codes of the commands that are here.
const (
	exitFatal         = 1
	exitInstallConfig = 3
)

// Main runs the stand-in with the process's arguments, and exits.
func Main() { os.Exit(Run(os.Args[0], os.Args[1:], os.Stdout, os.Stderr)) }

// MainIfInstaller calls Main if the process was started under a name that Install gives. TestMain calls it first.
func MainIfInstaller() {
	if strings.HasPrefix(filepath.Base(os.Args[0]), Name) {
		Main()
	}
}

// An invocation is one start of the program.
type invocation struct {
	program Program
	release release
	dir     string
	stdout  io.Writer
	log     logger
}

// Run is Main without a process. It returns the exit code.
func Run(program string, args []string, stdout, stderr io.Writer) int {
	run := &invocation{program: Program(program), stdout: stdout, log: logger{stderr: stderr}}
	code := 0
	step := func(name string, do func() error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.ExactArgs(0), Run: func(*cobra.Command, []string) { code = run.step(name, do) }}
	}
	root := &cobra.Command{Use: filepath.Base(program), SilenceErrors: true, SilenceUsage: true}
	root.PersistentFlags().StringVar(&run.dir, "dir", ".", "assets directory")
	root.PersistentFlags().StringVar(&run.log.level, "log-level", "info", `log level (e.g. "debug | info | warn | error")`)
	create, coreos := &cobra.Command{Use: "create"}, &cobra.Command{Use: "coreos"}
	create.AddCommand(step("manifests", run.createManifests), step("ignition-configs", run.createIgnitionConfigs))
	coreos.AddCommand(step("print-stream-json", run.printStream))
	root.AddCommand(create, coreos, step("version", run.printVersion))
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.Execute(); err != nil {
		run.log.printf("fatal", "Error executing openshift-install: %v", err)
		return exitFatal
	}
	return code
}

func (r *invocation) step(name string, do func() error) int {
	r.program.begin(name, r.dir)
	err := r.log.checkLevel()
	if err == nil {
		r.release, err = r.program.release()
	}
	if err == nil {
		err = do()
	}
	if err == nil {
		err = r.program.failure(name, r.dir)
	}
	switch {
	case err == nil:
		return 0
	case strings.Contains(err.Error(), installConfigError):
		r.log.printf("error", "%v", err)
		return exitInstallConfig
	}
	r.log.printf("fatal", "%v", err)
	return exitFatal
}

func (r *invocation) printVersion() error {
	commit := sha256.Sum256([]byte("commit " + r.release.version))
	_, err := fmt.Fprintf(r.stdout, "%s %s\nbuilt from commit %x\nrelease image %s\nrelease architecture amd64\n",
		r.program, r.release.version, commit[:20], r.release.image())
	return err
}
