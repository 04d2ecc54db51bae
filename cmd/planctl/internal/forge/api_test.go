package forge

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/planctl/planctl/cmd/planctl/internal/forge/forgetest"
)

func TestTheAddressFollowsFromTheRepository(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	check(t, os.Mkdir(home+"/.ssh", 0o700))
	check(t, os.WriteFile(home+"/.ssh/config", []byte("Host work\n\tHostName ssh.github.com\n"), 0o600))
	tokenFile := write(t, token)
	// Each line has a kind, a repository, an API or -, and the repository's address or a part of the error.
	for line := range strings.Lines(`github https://github.com/ops/plans.git - https://api.github.com/repos/ops/plans
github https://me:canary-s3cret@GitHub.com/ops/plans/ - https://api.github.com/repos/ops/plans
github git@github.com:ops/plans.git - https://api.github.com/repos/ops/plans
github git@work:ops/plans.git - https://api.github.com/repos/ops/plans
github acme@acme.ghe.com:ops/plans.git - https://api.acme.ghe.com/repos/ops/plans
github https://api.example.com/ops/plans.git - https://api.example.com/api/v3/repos/ops/plans
github ssh://git@git.example.com:2222/ops/plans.git - https://git.example.com/api/v3/repos/ops/plans
github https://mirror.example.com/github/ops/plans https://api.github.com/ https://api.github.com/repos/ops/plans
gitlab https://gitlab.com/ops/infra/plans.git - https://gitlab.com/api/v4/projects/ops%2Finfra%2Fplans
gitlab ssh://git@altssh.gitlab.com:443/ops/plans.git - https://gitlab.com/api/v4/projects/ops%2Fplans
gitlab https://example.com/lab/ops/infra/plans.git https://example.com/lab/api/v4/ https://example.com/lab/api/v4/projects/ops%2Finfra%2Fplans
gitlab https://example.com/lab/ops/plans.git https://example.com/lab https://example.com/lab/api/v4/projects/ops%2Fplans
gitlab git@example.com:lab/ops/plans.git https://example.com/lab https://example.com/lab/api/v4/projects/lab%2Fops%2Fplans
gitea https://example.com:3000/git/ops/plans.git - https://example.com:3000/git/api/v1/repos/ops/plans
gitea git://example.com:9418/ops/plans.git - https://example.com/api/v1/repos/ops/plans
gitea ssh://git@[::1]:2222/ops/plans.git - https://[::1]/api/v1/repos/ops/plans
gitea http://[::1]:3000/ops/plans.git - http://[::1]:3000/api/v1/repos/ops/plans
gitea http://example.com/ops/plans.git http://example.com/api/v1 http://example.com/api/v1/repos/ops/plans
gitea git@example.com:ops/plans.git http://127.0.0.1:3000 http://127.0.0.1:3000/api/v1/repos/ops/plans
gitea https://example.com/ops/plans.git http://example.com in the clear
gitea http://example.com/ops/plans.git http://other.example.com in the clear
gitea https://example.com/ops/plans.git https://me:canary-s3cret@example.com with no login
gitea https://example.com/ops/plans.git https://example.com/?token=canary-s3cret with no login or query
gitea https://example.com/ops/plans.git example.com takes a URL
gitlab https://github.com/ops/plans.git - write --commit-status github
gitea https://example.com/plans.git - ends in OWNER/NAME
gitea https://example.com/ops/../plans.git - ends in OWNER/NAME
gitea /srv/ops/plans.git - has no host`) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 4)
		host, err := Open(Options{Kind: Kind(words[0]), Repo: words[1], API: strings.TrimPrefix(words[2], "-"), TokenFile: tokenFile})
		got := fmt.Sprint(err)
		switch host := host.(type) {
		case github:
			got = host.repository
		case gitlab:
			got = host.repository
		}
		if got != words[3] && (err == nil || !strings.Contains(got, words[3])) || strings.Contains(got, token) {
			t.Errorf("%s gives %s", words[:3], got)
		}
	}
}

// FuzzLocate checks that no URL sends the token anywhere in the clear that it does not name itself.
func FuzzLocate(f *testing.F) {
	f.Add("https://example.com/a/b/c.git", "http://localhost/x")
	f.Add("git@example.com:a/b.git", "")
	f.Fuzz(func(t *testing.T, repo, stated string) {
		for kind := range apiPaths {
			api, _, err := locate(kind, repo, stated)
			if err == nil && (api.User != nil || api.Scheme != "https" && !strings.Contains(strings.ToLower(repo+stated), "http:")) {
				t.Errorf("the API is %s", api)
			}
		}
	})
}

func FuzzFit(f *testing.F) {
	f.Add(" a\n🐛\xff" + strings.Repeat("é ", 100))
	f.Fuzz(func(t *testing.T, text string) {
		if got := fit(text, maxDescription); utf8.RuneCountInString(got) > maxDescription || !utf8.ValidString(got) || fit(got, maxDescription) != got {
			t.Errorf("got %q", got)
		}
	})
}

func TestLongContextsStayApart(t *testing.T) {
	long := strings.Repeat("cluster, ", 40)
	if a, b := fitContext(long+"a"), fitContext(long+"b"); a == b || len(a) > maxContext {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestOnlyARedirectOnTheSameHostIsFollowed(t *testing.T) {
	elsewhere, other := fake(t, GitHub)
	otherHost, _ := url.Parse(other.Repo)
	for name, c := range map[string]struct {
		code   int
		origin string
		posts  int
	}{
		"renamed":          {http.StatusTemporaryRedirect, "", 1},
		"post becomes get": {http.StatusMovedPermanently, "", 0},
		"other port":       {http.StatusTemporaryRedirect, "http://" + otherHost.Host, 0},
	} {
		host, options := fake(t, GitHub)
		options.Repo = strings.Replace(options.Repo, "/plans", "/old", 1)
		host.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if strings.Contains(r.URL.Path, "/old/") {
				api = http.RedirectHandler(c.origin+strings.Replace(r.RequestURI, "/old/", "/plans/", 1), c.code)
			}
			api.ServeHTTP(w, r)
		})
		d := startDaemon(t, options)
		d.step(t.Context(), at(pending, "a"))
		if len(host.Posts()) != c.posts || elsewhere.Requests() > 0 || c.posts == 0 && !strings.Contains(d.log.String(), "has moved") {
			t.Errorf("%s: %d posts, and %d requests elsewhere:\n%s", name, len(host.Posts()), elsewhere.Requests(), &d.log)
		}
	}
}

func TestErrorsNameTheRemedy(t *testing.T) {
	server := httptest.NewTLSServer(forgetest.New("gitea", "ops/plans", token))
	defer server.Close()
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "<html>", r.Header) }))
	defer login.Close()
	ca := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	for want, change := range map[string]func(*Options){
		"posted a commit status":   func(o *Options) { o.TokenFile = write(t, "\uFEFF"+token+"\r\n\r\n") },
		"with --git-ca-file":       func(o *Options) { o.CAFile = "" },
		"wrong or has expired":     func(o *Options) { o.TokenFile = write(t, token+"-old") },
		"invalid header field":     func(o *Options) { o.TokenFile = write(t, token+"\x00") },
		"if that address is wrong": func(o *Options) { o.Kind = GitLab },
		"is not the API of gitea":  func(o *Options) { o.API = login.URL },
	} {
		options := Options{Kind: Gitea, Repo: server.URL + "/ops/plans", TokenFile: write(t, token), CAFile: ca}
		change(&options)
		d := startDaemon(t, options)
		if d.step(t.Context(), at(pending, "a")); !strings.Contains(d.log.String(), want) {
			t.Errorf("no %q in:\n%s", want, &d.log)
		}
	}
}

func TestARotatedTokenNeedsNoRestart(t *testing.T) {
	host, options := fake(t, GitHub)
	options.TokenFile = write(t, "expired")
	d := startDaemon(t, options)
	d.step(t.Context(), at(pending, "a"))
	check(t, os.WriteFile(options.TokenFile, []byte(token), 0o600))
	d.step(t.Context(), at(pending, "b"))
	expect(t, posts(host), "b pending")
}
