package main

import (
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"
)

// job github|gitlab NAME runs the shell lines of a job in the examples of deploy/ci.
func job(ts *testscript.TestScript, negate bool, args []string) {
	read := func(name string, into any) {
		data, err := os.ReadFile("../../deploy/ci/" + name)
		ts.Check(err)
		ts.Check(yaml.Unmarshal(data, into))
	}
	var lines []string
	if args[0] == "github" {
		var workflow struct {
			Jobs map[string]struct{ Steps []struct{ Run string } }
		}
		read("github-actions.yml", &workflow)
		// GitHub's secret is the text of the file, where GitLab's variable is its path.
		lines = []string{`CLOUDS_YAML=$(cat "${CLOUDS_YAML:-/dev/null}")`, `DAEMON_TOKEN=$(cat "${DAEMON_TOKEN:-/dev/null}")`}
		for _, step := range workflow.Jobs[args[1]].Steps {
			lines = append(lines, step.Run)
		}
	} else {
		var jobs map[string]struct {
			Before []string `yaml:"before_script"`
			Script []string
		}
		read("gitlab-ci.yml", &jobs)
		before := jobs[args[1]].Before
		if before == nil {
			before = jobs[".planctl"].Before
		}
		lines = slices.Concat(before, jobs[args[1]].Script)
	}
	if err := ts.Exec("sh", "-ec", strings.Join(lines, "\n")); (err != nil) != negate {
		ts.Fatalf("the job ended with %v", err)
	}
}
