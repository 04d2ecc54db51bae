//go:build lab

package gitsource

import (
	"strings"
	"testing"
)

// TestLabSignedCommits has the real git sign with the real ssh-keygen and gpg.
func TestLabSignedCommits(t *testing.T) {
	o := newOrigin(t)
	home := "export GNUPGHOME=" + o.base + "/gpg; "
	o.run(home + "mkdir -m 700 $GNUPGHOME")
	t.Cleanup(func() { o.run(home + "gpgconf --kill gpg-agent") })
	gpg := func(name string) (sign, public string) {
		public = o.run(home + "gpg -q --batch --passphrase '' --quick-gen-key " + name + " ed25519 2>/dev/null; gpg --export --armor " + name)
		return "-c user.signingkey=" + name, public
	}
	ssh := func(name, kind string) (sign, public string) {
		path, public := o.sshKey(name, kind)
		return "-c gpg.format=ssh -c user.signingkey=" + path, public
	}
	const publish = "; git push -qf ../plans.git HEAD; git rev-parse HEAD"
	commit := func(sign string) string {
		return o.run(home + "echo x >>a.cue; git add -A; git " + sign + " commit -q -S -m change" + publish)
	}
	gpgOne, gpgOnePublic := gpg("one@example.com")
	gpgTwo, gpgTwoPublic := gpg("two@example.com")
	gpgOther, _ := gpg("other@example.com")
	sshOne, sshOnePublic := ssh("one", "ed25519")
	sshTwo, sshTwoPublic := ssh("two", "rsa")
	sshOther, _ := ssh("other", "ed25519")
	keys := strings.Join([]string{gpgOnePublic, sshOnePublic, gpgTwoPublic, "two@example.com " + sshTwoPublic}, "\n")
	opts := Options{URL: o.serve(o.backend()), TrustedKeyFiles: []string{o.file("keys", strings.ReplaceAll(keys, "\n", "\r\n"))}}
	r := open(t, opts)

	for _, sign := range []string{gpgOne, gpgTwo, sshOne, sshTwo} {
		fetches(t, r, commit(sign))
		o.run("git reset -q --hard $(git cat-file commit HEAD | sed s/^change/edited/ | git hash-object -t commit -w --stdin)" + publish)
		fails(t, r, "has a signature that is not valid")
	}
	commit(gpgOther)
	fails(t, r, "a GPG key that is not trusted")
	commit(sshOther)
	fails(t, r, "which is not trusted")
	unsigned := o.push("")
	fails(t, r, "is not signed")
	fails(t, r, "is not signed") // at an idle poll too

	// A key that is taken out counts at once.
	fetches(t, r, commit(sshOne))
	o.file("keys", gpgOnePublic)
	fails(t, r, "which is not trusted")

	opts.Commit = unsigned
	pinned := open(t, opts)
	fails(t, pinned, "is not signed")
	fails(t, pinned, "is not signed")
}
