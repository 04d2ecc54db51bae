package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planctl/planctl/cmd/planctl/internal/selection"
)

// A choice is a flag with a few allowed values, of which the first is the default.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

func addOutput(cmd *cobra.Command, more ...string) *choice {
	return addChoice(cmd, "output", "o", "format of the result", append([]string{"text", "json"}, more...)...)
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	value = strings.ToLower(value)
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// A period is a flag that holds a duration above zero.
type period struct{ time.Duration }

func addPeriod(cmd *cobra.Command, name string, value time.Duration, usage string) *period {
	p := &period{value}
	cmd.Flags().Var(p, name, usage)
	return p
}

func (p *period) Type() string { return "duration" }

func (p *period) Set(value string) error {
	duration, err := time.ParseDuration(value)
	if err != nil || duration <= 0 {
		return errors.New("give a time above zero with its unit, such as 30s or 5m")
	}
	p.Duration = duration
	return nil
}

// A nameList is the --cluster flag. It refuses an empty name, as an unset shell variable
// gives: that must not widen a command to the whole fleet.
type nameList []string

// addSelection gives a command --cluster and --selector.
func addSelection(cmd *cobra.Command) *selection.Selection {
	s := new(selection.Selection)
	cmd.Flags().Var((*nameList)(&s.Names), "cluster", "work on this cluster only; may be repeated")
	cmd.Flags().Var(&s.Selector, "selector", "work only on the clusters whose labels match, as in env=prod,region!=eu; may be repeated")
	return s
}

// selectionOf returns what a command with addSelection was given.
func selectionOf(cmd *cobra.Command) selection.Selection {
	return selection.Selection{Names: *cmd.Flag("cluster").Value.(*nameList), Selector: *cmd.Flag("selector").Value.(*selection.Selector)}
}

func (l *nameList) String() string { return strings.Join(*l, ",") }
func (l *nameList) Type() string   { return "name" }

func (l *nameList) Set(value string) error {
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		if name == "" {
			return errors.New("give a cluster's name")
		}
		if !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
	return nil
}

// refuseEmpty stops any command at an empty flag or argument, as an unset shell variable gives.
// It would stand for the default: another branch, every interface, no token, the current folder.
func refuseEmpty(cmd *cobra.Command, args []string) error {
	if cmd.Name() == cobra.ShellCompRequestCmd { // The word to complete may be empty.
		return nil
	}
	var errs []error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, repeated := flag.Value.(pflag.SliceValue); repeated {
			values = list.GetSlice()
		}
		if slices.ContainsFunc(values, blank) {
			errs = append(errs, fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name))
		}
	})
	if slices.ContainsFunc(args, blank) {
		errs = append(errs, fmt.Errorf("an argument is empty; the usage is %s", cmd.UseLine()))
	}
	return errors.Join(errs...)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
