package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagRows returns the manual's table row for each of a command's flags.
func flagRows(cmd *cobra.Command) (rows []string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		initial := ""
		if !slices.Contains([]string{"", "false", "0s", "[]"}, flag.DefValue) {
			initial = "`" + flag.DefValue + "`"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |", name, initial, usage))
	})
	return rows
}

func TestManualListsEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string][]string{}
	for section := range strings.SplitSeq(string(manual), "\n## ") {
		if title, _, _ := strings.Cut(section, "\n"); strings.HasPrefix(title, "planctl ") {
			listed[title] = regexp.MustCompile("(?m)^\\| `-[-\\w].*\\|").FindAllString(section, -1)
		}
	}
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	actual := map[string][]string{}
	for _, cmd := range root.Commands() {
		actual[cmd.CommandPath()] = flagRows(cmd)
		for _, sub := range cmd.Commands() {
			if cmd.Name() != "completion" {
				actual[sub.CommandPath()] = flagRows(sub)
			}
		}
	}
	if diff := cmp.Diff(listed, actual); diff != "" {
		t.Errorf("docs/reference/commands.md (-) differs from the code (+):\n%s", diff)
	}
}

func TestEveryExampleParses(t *testing.T) {
	example := regexp.MustCompile(`(?m)planctl ([^>&\n]+)`)
	for _, cmd := range newRootCommand().Commands() {
		matches := example.FindAllStringSubmatch(cmd.Example, -1)
		if len(matches) == 0 {
			t.Errorf("%s has no example", cmd.Name())
		}
		for _, match := range matches {
			found, args, err := newRootCommand().Find(strings.Fields(match[1]))
			if err == nil {
				err = errors.Join(found.ParseFlags(args), found.ValidateArgs(found.Flags().Args()))
			}
			if err != nil {
				t.Errorf("%s: %v", match[0], err)
			}
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Chdir("../..")
	read := func(name string) string {
		text, _ := os.ReadFile(name) // A missing page has no anchors.
		return strings.ReplaceAll(string(text), "\r", "")
	}
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.+)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	pages, _ := filepath.Glob("docs/*/*.md")
	for _, page := range pages {
		if !strings.Contains(read("README.md"), "]("+page+")") {
			t.Errorf("README.md does not list %s", page)
		}
	}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(read(page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(target), -1), func(title []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}
