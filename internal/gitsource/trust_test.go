package gitsource

import (
	"strings"
	"testing"
)

const someKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB"

func TestTrustedKeyFiles(t *testing.T) {
	o := origin{TB: t, base: t.TempDir()}
	for text, want := range map[string]string{
		someKey: "",
		"\ufeff# keys\r\n\r\n  " + someKey + " a comment \r\n": "",
		"a@example.com,*@example.org " + someKey:               "",
		"a@example.com\tnamespaces=\"file,git\" " + someKey:    "",
		"\n# none\n":                   "holds no key",
		someKey + "\nssh-ed25519 AAAA": "keys:2: not a public key",
		`a@example.com valid-before="20200101" ` + someKey:               "keys:1: planctl cannot honour valid-before",
		`a@example.com namespaces="file" ` + someKey:                     "cannot honour namespaces",
		"a@example.com cert-authority " + someKey:                        "cannot honour cert-authority",
		"-----BEGIN OPENSSH PRIVATE KEY-----\n" + secret:                 "keys:1: this is a private key",
		"\n-----BEGIN PGP PUBLIC KEY BLOCK-----\n\ncut short\n" + secret: "keys:2: ",
	} {
		_, err := readKeyring([]string{o.file("keys", text)})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret)) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRevisionsAgreeWithGit(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	first := o.push("mkdir plans; echo 1 >plans/a.cue")
	o.push("git tag -a v1 -m v1; git checkout -qb side; echo 2 >plans/a.cue")
	o.run("git checkout -q main; git merge -q --no-ff --no-edit side; git update-ref refs/remotes/origin/main HEAD; git branch " + first[:2])
	for _, revision := range []string{"HEAD", "HEAD^1", "HEAD^2", "main~", "origin/main^2~1", "refs/heads/side", "v1", first, first[:7], first[:2]} {
		commit, dir, err := ReadRevision(t.Context(), o.work+"/plans", revision)
		if want := o.run("git rev-parse " + revision + "^{commit}"); err != nil || commit.Hash != want || dir != "plans" {
			t.Errorf("%s: got %s in %s, %v; want %s", revision, commit.Hash, dir, err, want)
		}
	}
	for _, revision := range []string{"main@{1}", "main..side", "HEAD:plans", "HEAD~9", "HEAD^3", first[:3], "nope"} {
		if commit, _, err := ReadRevision(t.Context(), o.work, revision); err == nil {
			t.Errorf("%s: got %s, want an error", revision, commit.Hash)
		}
	}
}
