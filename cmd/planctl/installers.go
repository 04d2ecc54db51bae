package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile/guest/installer"
	"github.com/planctl/planctl/schema/load"
)

const installersFlag = "installers"

// installers is the flag of that name, and what its folder holds once that is open.
type installers struct {
	dir     string
	program installer.Program
}

func (i *installers) String() string { return i.dir }
func (i *installers) Type() string   { return "string" }

func (i *installers) Set(dir string) error {
	i.dir = dir
	return nil
}

func addInstallers(cmd *cobra.Command) *installers {
	i := new(installers)
	cmd.Flags().Var(i, installersFlag, "`folder` with an openshift-install for each version that is to be installed")
	cobra.CheckErr(cmd.MarkFlagDirname(installersFlag))
	return i
}

// takesInstallers gives the flag to a command whose argument is the folder of the plans.
func takesInstallers(cmd *cobra.Command) *cobra.Command {
	i, run := addInstallers(cmd), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := i.open(dirArgument(args)); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

// open finds a wrong flag at once. plans is empty where they are not read from a folder.
func (i *installers) open(plans string) error {
	installer.RemoveLeftovers()
	if i.dir == "" {
		return nil
	}
	if plans != "" {
		source, err := load.OpenDir(plans)
		if err != nil {
			return err
		}
		if plans, _, err = gitsource.Locate(source.Prefix); err != nil {
			return err
		}
	}
	folder, err := installer.Open(i.dir, plans)
	if err != nil {
		return fmt.Errorf("--%s: %w", installersFlag, err)
	}
	i.program = folder
	return nil
}

func installerCheck(cmd *cobra.Command) *installer.Check {
	check := &installer.Check{Clouds: clouds.System()}
	if flag := cmd.Flags().Lookup(installersFlag); flag != nil {
		check.Program = flag.Value.(*installers).program
	}
	return check
}
