package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/collection"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

func newTemplatesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "templates [DIR]",
		Short: "List the templates that clusters can use",
		Long: `Lists the built-in templates, those of the plans in DIR, and those of their collections.
It uses the network only for a collection that is not in the cache.`,
		Example: `  planctl templates
  planctl templates show small
  planctl templates lock`,
		Args: cobra.MaximumNArgs(1),
	}
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := dirArgument(args)
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("%s is not a folder; to see a template, run planctl templates show %s", dir, report.ShellWord(dir))
		}
		return withCatalog(cmd, dir, func(templates []load.Template) error {
			list := report.ListTemplates(templates)
			return show(cmd, output, list, list.Text)
		})
	}
	cmd.AddCommand(newShowTemplateCommand(), newLockCommand())
	return cmd
}

func newShowTemplateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show NAME [DIR]",
		Short:   "Show a template's parameters, node sets and limits",
		Example: "  planctl templates show ha",
		Args:    cobra.RangeArgs(1, 2),
	}
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withCatalog(cmd, dirArgument(args[1:]), func(templates []load.Template) error {
			template, err := findTemplate(templates, args[0])
			if err != nil {
				return err
			}
			shown := report.ShowTemplate(template)
			return show(cmd, output, shown, shown.Text)
		})
	}
	return cmd
}

func newLockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [DIR]",
		Short: "Fetch the collections, and lock the commits of their tags",
		Long: `Fetches each collection into the cache, and writes the commit of each new tag to
planctl.lock. Commit that file: from then on, moving the tag changes nothing.`,
		Example: `  planctl templates lock
  planctl templates lock --update`,
		Args: cobra.MaximumNArgs(1),
	}
	update := cmd.Flags().Bool("update", false, "follow the tags that have moved since they were locked")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := load.OpenDir(dirArgument(args))
		if err != nil {
			return err
		}
		collections, problems := load.Collections(source)
		if err := printProblems(cmd, problems); err != nil {
			return err
		}
		if len(collections) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "The plans name no collection in another repository.")
		}
		return collection.UserCache().Lock(cmd.Context(), source, collections, *update, cmd.OutOrStdout())
	}
	return cmd
}

// withCatalog runs on the templates that could be read, even if others could not.
func withCatalog(cmd *cobra.Command, dir string, run func([]load.Template) error) error {
	source, err := load.OpenDir(dir)
	if err != nil {
		return err
	}
	source.Fetch = collection.UserCache().Fetch
	catalog := load.ReadCatalog(cmd.Context(), source)
	invalid := printProblems(cmd, catalog.Problems)
	return cmp.Or(run(catalog.Templates), invalid)
}

func printProblems(cmd *cobra.Command, problems []schema.Problem) error {
	fleet := &schema.Fleet{Problems: problems}
	fmt.Fprint(cmd.ErrOrStderr(), report.PlanProblems(fleet))
	if len(fleet.Errors()) > 0 {
		return errReported
	}
	return nil
}

// findTemplate returns the last of a name, as the plans' own template hides a built-in one.
func findTemplate(templates []load.Template, name string) (load.Template, error) {
	var names []string
	for _, template := range slices.Backward(templates) {
		if template.Name == name {
			return template, nil
		}
		names = append(names, template.Name)
	}
	slices.Sort(names)
	return load.Template{}, fmt.Errorf("there is no template %q; choose from %s", name, strings.Join(slices.Compact(names), ", "))
}
