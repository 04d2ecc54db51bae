package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// startUp runs a command line up to where the command would begin its work.
func startUp(t *testing.T, args ...string) error {
	root := newRootCommand()
	cmd, _, err := root.Find(args)
	if err != nil {
		t.Fatal(err)
	}
	cmd.Args, cmd.RunE = nil, func(*cobra.Command, []string) error { return nil }
	root.SetArgs(args)
	root.SetErr(io.Discard)
	return root.Execute()
}

func TestNoFlagTakesAnEmptyValue(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			err := startUp(t, append(strings.Fields(cmd.CommandPath())[1:], "--"+flag.Name+"=")...)
			if flag.Name != "approve" && (err == nil || !strings.Contains(err.Error(), "--"+flag.Name)) {
				t.Errorf("%s --%s=: the error is %v", cmd.CommandPath(), flag.Name, err)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
}

func TestNoVariableTakesAnEmptyValue(t *testing.T) {
	for _, name := range variables(newServeCommand()) {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, " ")
			err := startUp(t, "serve")
			if err == nil || !strings.Contains(err.Error(), name+" is empty") {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestAMisspeltVariableStopsTheStart(t *testing.T) {
	for name, meant := range map[string]string{
		"PLANCTL_DRYRUN":         "PLANCTL_DRY_RUN",
		"planctl_dry_run":        "PLANCTL_DRY_RUN",
		"PLANCTL_DRY-RUN":        "PLANCTL_DRY_RUN",
		"PLANCLT_DRY_RUN":        "PLANCTL_DRY_RUN",
		"PLANCTLDRY_RUN":         "PLANCTL_DRY_RUN",
		"PLANCTL_DRY":            "PLANCTL_DRY_RUN",
		"PLANCTL_TAGS":           "PLANCTL_TAG",
		"PLANCTL_GIT_TAG":        "PLANCTL_TAG",
		"PLANCTL_BRNACH":         "PLANCTL_BRANCH",
		"PLANCTL_COMMIT ":        "PLANCTL_COMMIT", //nolint:gocritic // The space is the mistake.
		"PLANCTL_TRUSTED_KEY":    "PLANCTL_TRUSTED_KEYS",
		"PLANCTL_WEB_TOKEN":      "PLANCTL_WEB_TOKEN_FILE",
		"PLANCTL_LISTEN_ADDRESS": "PLANCTL_LISTEN",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "true")
			err := startUp(t, "serve")
			if err == nil || !strings.Contains(err.Error(), "write "+meant+",") {
				t.Errorf("the error is %v, want one that names %s", err, meant)
			}
		})
	}
}

func TestOtherVariablesPass(t *testing.T) {
	for _, name := range []string{"PLANCTL", "PLANCTL_SOAK", "PLANCTL_VERSION", "DRY_RUN", "PLANET_DIR"} {
		t.Setenv(name, "1")
	}
	for _, service := range []string{"PLANCTL", "PLANCTL_REPO", "PLANCTL_DRY_RUN", "PLANCTL_WEBHOOK"} {
		for _, link := range []string{"SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP", "PORT", "PORT_9000_TCP", "PORT_9000_TCP_ADDR", "PORT_53_UDP_PROTO"} {
			t.Setenv(service+"_"+link, "1")
		}
	}
	if err := startUp(t, "serve"); err != nil {
		t.Error(err)
	}
}
