//go:build lab

package forge

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// giteaConfig asks nothing of another host. Its pages are short, so that a few contexts fill one.
const giteaConfig = `WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 4
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

type gitea struct {
	t          *testing.T
	url, token string
}

func startGitea(t *testing.T) gitea {
	dir := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	g := gitea{t: t, url: "http://" + listener.Addr().String()}
	config := write(t, fmt.Sprintf(giteaConfig, dir, listener.Addr().(*net.TCPAddr).Port))
	command := func(line string) *exec.Cmd {
		cmd := exec.Command("gitea", append(strings.Fields(line), "--config", config)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		return cmd
	}
	for _, line := range []string{
		"migrate",
		"admin user create --username ops --email ops@example.com --random-password --must-change-password=false",
		"admin user generate-access-token --username ops --scopes write:repository,write:user --raw",
	} {
		output, err := command(line).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %s: %v\n%s", line, err, output)
		}
		// The last of them prints the token, after any warning.
		g.token = regexp.MustCompile(`(?m)^[0-9a-f]{40}$`).FindString(string(output))
	}
	log, err := os.Create(filepath.Join(dir, "output"))
	check(t, err)
	defer log.Close()
	check(t, listener.Close())
	server := command("web")
	server.Stdout, server.Stderr = log, log
	check(t, server.Start())
	t.Cleanup(func() {
		check(t, server.Process.Kill())
		_ = server.Wait() // It was killed.
	})
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get(g.url + "/api/healthz"); err == nil {
			response.Body.Close()
			return g
		}
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("Gitea does not start:\n%s", output)
		}
	}
}

func askGitea[Answer any](g gitea, method, path, body string) (answer Answer) {
	g.t.Helper()
	request, err := http.NewRequest(method, g.url+"/api/v1"+path, strings.NewReader(body))
	check(g.t, err)
	request.Header = http.Header{"Authorization": {"token " + g.token}, "Content-Type": {"application/json"}}
	// A connection that stays open would stop a bubble's clock.
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	check(g.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 || json.Unmarshal(text, &answer) != nil {
		g.t.Fatalf("%s %s: %s %s", method, path, response.Status, text)
	}
	return answer
}

func TestLabGitea(t *testing.T) {
	g := startGitea(t)
	askGitea[struct{}](g, http.MethodPost, "/user/repos", `{"name": "plans", "private": true, "auto_init": true, "readme": "Default"}`)
	var commits []string
	for i := range 5 {
		file := askGitea[struct{ Commit struct{ SHA string } }](g, http.MethodPost, fmt.Sprintf("/repos/ops/plans/contents/%d.cue", i), `{"content": "Cg=="}`)
		commits = append(commits, file.Commit.SHA)
	}
	options := Options{Kind: Gitea, Repo: g.url + "/ops/plans.git", TokenFile: write(t, g.token), Context: "planctl"}
	history := func(commit, context string) (lines []string) {
		for page := 1; ; page++ {
			// Gitea's "highestindex" puts the lowest first.
			statuses := askGitea[[]githubStatus](g, http.MethodGet, fmt.Sprintf("/repos/ops/plans/statuses/%s?sort=highestindex&page=%d", commit, page), "")
			if len(statuses) == 0 {
				return lines
			}
			for _, s := range statuses {
				if s.Context == context {
					lines = append(lines, fmt.Sprint(s.GiteaState, " ", s.Description, " ", s.Link))
				}
			}
		}
	}
	synctest.Test(t, func(t *testing.T) { testHost(t, options, commits, history) })

	// Ten contexts take three pages.
	for range 2 {
		for i := range 10 {
			options.Context = fmt.Sprint("planctl/", i)
			startDaemon(t, options).step(t.Context(), at(pending, commits[4]))
		}
	}
	for i := range 10 {
		expect(t, history(commits[4], fmt.Sprint("planctl/", i)), "pending Not converged yet ")
	}
}
