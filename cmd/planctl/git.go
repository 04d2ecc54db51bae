package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planctl/planctl/internal/gitsource"
)

// gitFlags are --repo and the flags that go with it.
type gitFlags struct {
	gitsource.Options
	path  string
	flags *pflag.FlagSet
}

func addGit(cmd *cobra.Command) *gitFlags {
	flags := pflag.NewFlagSet("git", pflag.ContinueOnError)
	g := &gitFlags{flags: flags}
	flags.StringVar(&g.URL, "repo", "", "Git repository to poll, by `URL` or local path")
	flags.StringVar(&g.Branch, "branch", "", "`name` of the branch to follow (default: the repository's own)")
	flags.StringVar(&g.Tag, "tag", "", "`name` of a tag to follow, wherever it is moved")
	flags.StringVar(&g.Commit, "commit", "", "full `hash` of a commit to stay at")
	flags.StringVar(&g.path, "path", "", "`folder` of the plans within the repository (default: its root)")
	flags.StringVar(&g.Username, "git-user", "", "`name` to log in with (default: the URL's, or git)")
	flags.StringVar(&g.TokenFile, "git-token-file", "", "`file` with the token or password for HTTPS")
	flags.StringVar(&g.CAFile, "git-ca-file", "", "`file` with certificates to trust besides the system's")
	flags.StringVar(&g.SSHKeyFile, "git-ssh-key", "", "private key `file` (default: the agent's keys and those in ~/.ssh)")
	flags.StringVar(&g.KnownHostsFile, "git-known-hosts", "", "known_hosts `file` (default: the user's and the system's)")
	flags.StringVar(&g.CacheDir, "git-cache-dir", "", "`folder` that keeps the download across restarts (default: a temporary one)")
	flags.StringArrayVar(&g.TrustedKeyFiles, "trusted-keys", nil, "`file` of public GPG or SSH keys; apply only commits that one has signed; may be repeated")
	cmd.Flags().AddFlagSet(flags)
	return g
}

// given returns the name of one of the flags that has a value, or "". The cache does not count:
// it promises nothing of the plans, and the systemd unit always names one.
func (g *gitFlags) given() (name string) {
	g.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.String() != flag.DefValue && flag.Name != "git-cache-dir" {
			name = flag.Name
		}
	})
	return name
}
