package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// newManCommand is for make dist. Cobra's own generator takes the help for Markdown, and mangles it.
func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the manual page",
		Example: "  planctl man > planctl.1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page strings.Builder
			root := cmd.Root()
			fmt.Fprintf(&page, ".TH PLANCTL 1 \"\" %q\n.SH NAME\nplanctl \\- %s\n", "planctl "+moduleVersion(), roff(root.Short))
			fmt.Fprint(&page, ".SH SYNOPSIS\n.B planctl\n.I command\n.RI [ flags ]\n.SH DESCRIPTION\n")
			writeHelp(&page, root)
			fmt.Fprint(&page, ".SH COMMANDS\n")
			writeCommands(&page, root)
			_, err := fmt.Fprint(cmd.OutOrStdout(), page.String())
			return err
		},
	}
}

func writeCommands(page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Name() == "help" {
			continue
		}
		fmt.Fprintf(page, ".SS %s\n%s.\n", roff(parent.CommandPath()+" "+cmd.Use), roff(cmd.Short))
		if cmd.Name() != "completion" {
			writeHelp(page, cmd)
			writeCommands(page, cmd)
		}
	}
}

func writeHelp(page *strings.Builder, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(cmd.Long+"\n\n"+cmd.Example, "\n\n") {
		if isPreformatted(paragraph) {
			fmt.Fprintf(page, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else if paragraph != "" {
			fmt.Fprintf(page, ".PP\n%s\n", roff(paragraph))
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Name == "help" {
			return
		}
		name, value, usage := describeFlag(flag)
		fmt.Fprintf(page, ".TP\n\\fB%s\\fP \\fI%s\\fP\n%s\n", roff(name), roff(value), roff(usage))
	})
}

// isPreformatted reports whether a paragraph of help has an indented line, and so must keep its layout.
func isPreformatted(paragraph string) bool {
	return strings.Contains("\n"+paragraph, "\n  ")
}

// describeFlag returns a flag's spellings, the name of its value, and its help with the default.
func describeFlag(flag *pflag.Flag) (name, value, usage string) {
	value, usage = pflag.UnquoteUsage(flag)
	name = "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default: " + flag.DefValue + ")"
	}
	return name, value, usage
}

// roff keeps text from being read as a request or an escape.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace(text)
}
