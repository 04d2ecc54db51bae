package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

func TestACheckoutTellsWhyADaemonLacksItsPlans(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	git := func(line string) {
		args := append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, strings.Fields(line)...)
		if out, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", line, err, out)
		}
	}
	save := func(name, text string) {
		if err := os.WriteFile(filepath.Join("plans", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	says := func(whereabouts, warning string) {
		t.Helper()
		c, err := readCheckout("plans")
		if err != nil {
			t.Fatal(err)
		}
		got := c.warning(t.Context(), report.Answer{Verdict: report.Verdict{Commit: c.commit}, Follows: "the branch main"})
		if !strings.HasPrefix(c.whereabouts(), whereabouts) || strings.TrimPrefix(got, "warning: the daemon does not see what is not committed: ") != warning {
			t.Errorf("got %q and %q, want %q and %q", c.whereabouts(), got, whereabouts, warning)
		}
	}
	git("init -q")
	if err := os.Mkdir("plans", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.cue", "b.cue", "c.ign"} {
		save(name, "one\ntwo\n")
	}
	git("add .")
	git("commit -qm first")
	save("a.cue", "one\r\ntwo\r\n")
	save("notes.txt", "")
	says("push or merge it", "")

	git("update-ref refs/remotes/origin/main HEAD")
	git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main")
	git("commit -q --allow-empty -m second")
	git("mv plans/b.cue plans/d.cue")
	save("c.ign", "one\n")
	says("it has not been pushed", "b.cue, c.ign, d.cue\n")

	git("update-ref refs/remotes/origin/proposal HEAD")
	git("pack-refs --all")
	says("it is on origin/proposal,", "b.cue, c.ign, d.cue\n")
}
