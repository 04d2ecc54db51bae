package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var updateManual = flag.Bool("update-manual", false, "rewrite docs/reference/commands.md")

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	want := commandReference(root)
	if *updateManual {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(strings.ReplaceAll(string(page), "\r", ""), want); diff != "" {
		t.Errorf("docs/reference/commands.md (-) differs from the help (+); run make docs:\n%s", diff)
	}
}

const (
	referenceHead = `# Commands

<!-- Generated from the commands' help by make docs. Do not edit. -->

DIR defaults to the current directory, and includes the folders below it.
[Output](output.md) has the exit statuses, the JSON and the daemon's routes.

| Command | Does |
|---|---|
`
	flagTableHead = "| Flag | Meaning |\n|---|---|\n"
)

// commandReference returns the page. A flag that several commands have in the same words is described once.
func commandReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceHead)
	commands := documentedCommands(root)
	seen, shared := map[string]bool{}, map[string]bool{}
	for _, cmd := range commands {
		anchor := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
		usage := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "planctl ")
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", strings.ReplaceAll(usage, "|", `\|`), anchor, cmd.Short)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			row := flagRow(flag)
			if seen[row] {
				shared[row] = true
			}
			seen[row] = true
		})
	}
	page.WriteString("\n## Shared flags\n\n" + flagTableHead + strings.Join(slices.Sorted(maps.Keys(shared)), ""))
	for _, cmd := range commands {
		writeReferenceSection(&page, cmd, shared)
	}
	return page.String()
}

// documentedCommands leaves out the subcommands of completion, which has one for each shell.
func documentedCommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		commands = append(commands, cmd)
		if cmd.Name() != "completion" {
			commands = append(commands, documentedCommands(cmd)...)
		}
	}
	return commands
}

func writeReferenceSection(page *strings.Builder, cmd *cobra.Command, shared map[string]bool) {
	fmt.Fprintf(page, "\n## %s\n", cmd.CommandPath())
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n") {
		if isPreformatted(paragraph) {
			paragraph = "```\n" + paragraph + "\n```"
		}
		fmt.Fprintf(page, "\n%s\n", paragraph)
	}
	var own, sharedNames []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if row := flagRow(flag); shared[row] {
			sharedNames = append(sharedNames, "`--"+flag.Name+"`")
		} else {
			own = append(own, row)
		}
	})
	if len(own) > 0 {
		page.WriteString("\n" + flagTableHead + strings.Join(own, ""))
	}
	if len(sharedNames) > 0 {
		fmt.Fprintf(page, "\n[Shared flags](#shared-flags): %s\n", strings.Join(sharedNames, ", "))
	}
}

func flagRow(flag *pflag.Flag) string {
	name, value, usage := describeFlag(flag)
	return fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace(name+" "+strings.ToUpper(value)), usage)
}
