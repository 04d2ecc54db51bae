package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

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
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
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

// manualBlock PAGE LANGUAGE FILE [START] writes a page's first block in that language to a file, without a leading
// "$ command". With START, it takes the first that begins so.
func manualBlock(ts *testscript.TestScript, _ bool, args []string) {
	page, err := os.ReadFile(filepath.Join("../..", args[0]))
	ts.Check(err)
	start := regexp.QuoteMeta(strings.Join(args[3:], " "))
	block := regexp.MustCompile("(?s)```" + args[1] + "\n(?:\\$ [^\n]*\n)?(" + start + ".*?)```").FindSubmatch(page)
	if block == nil {
		ts.Fatalf("%s has no %s block", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), block[1], 0o600))
}
