// Package gitsource follows a branch, tag or commit of a Git repository and gives its tree as
// an fs.FS. It runs no git program and makes no checkout.
package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// Options say what to follow and how to log in. The files are read at each Fetch,
// so a rotated credential needs no restart.
type Options struct {
	// URL is an https, http, ssh, git or file URL, user@host:path, or a local path.
	URL string
	// At most one of Branch, Tag and Commit is set. With none, the default branch is followed.
	Branch, Tag, Commit string
	// CacheDir gets one subfolder for this repository. If empty, a temporary folder is used.
	CacheDir string
	// timeout bounds one Fetch. The default is two minutes.
	timeout time.Duration

	// Username overrides the user in the URL. For SSH, ~/.ssh/config comes next. The default is "git".
	Username string
	// TokenFile holds the token or password for HTTPS.
	TokenFile string
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string
	// SSHKeyFile is a private key. It replaces the agent's keys and those of ~/.ssh and its config.
	SSHKeyFile string
	// KnownHostsFile replaces ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts, and
	// those of ~/.ssh/config. A host that it lacks is always refused.
	KnownHostsFile string

	// TrustedKeyFiles hold public GPG and SSH keys. If there are any, Fetch gives only a commit
	// that one of them has signed.
	TrustedKeyFiles []string
}

// Commit is one revision. It is safe for concurrent use, and outlives later fetches and Close.
type Commit struct {
	Hash string
	// Time is when it was committed.
	Time time.Time
	// Author is "name <address>", as the commit gives them, and cut short if they are long. Nothing vouches for that.
	Author string
	FS     *Tree
	History
}

// source is where objects come from.
type source interface {
	// fetch finds what sel names now and, unless that is have, calls read with a store that holds it.
	fetch(ctx context.Context, sel selector, have plumbing.Hash, read func(store, plumbing.Hash) error) error
	open() (store, error)
	// noteDamage tells that an object could not be read.
	noteDamage()
	close() error
}

// Repo is a repository being followed. It is safe for concurrent use.
type Repo struct {
	name     string
	selector selector
	timeout  time.Duration
	source   source
	graph    *graph
	keyFiles []string

	mu     sync.Mutex
	closed bool
	target plumbing.Hash // what the ref held at the last fetch: a commit or an annotated tag
	last   Commit
	signed signature // of last
}

// Open checks the options. It does not reach the repository.
func Open(opts Options) (*Repo, error) {
	sel, err := newSelector(opts)
	if err != nil {
		return nil, err
	}
	endpoint, err := parseURL(opts.URL)
	if err != nil {
		return nil, err
	}
	if _, err := readKeyring(opts.TrustedKeyFiles); err != nil {
		return nil, err
	}
	r := &Repo{
		name: displayName(opts.URL, *endpoint), selector: sel,
		timeout: cmp.Or(opts.timeout, 2*time.Minute), keyFiles: opts.TrustedKeyFiles,
	}
	r.source, err = newSource(opts, endpoint, r.name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	r.graph = newGraph(r.source)
	return r, nil
}

func newSource(opts Options, endpoint *transport.Endpoint, name string) (source, error) {
	scheme := endpoint.Protocol
	if scheme != "https" && scheme != "http" && opts.TokenFile+opts.CAFile != "" {
		return nil, errors.New("a token file or CA file needs an https:// URL")
	}
	if scheme != "ssh" && opts.SSHKeyFile+opts.KnownHostsFile != "" {
		return nil, errors.New("an SSH key or known_hosts file needs an SSH URL, such as git@host:path")
	}
	var dial dialer
	switch scheme {
	case "file":
		return local(endpoint.Path), nil
	case "https", "http":
		dial = httpHost{opts, *endpoint}.dial
	case "ssh":
		dial = sshHost{opts, *endpoint}.dial
	case "git":
		dial = daemonHost(*endpoint).dial
	default:
		return nil, errors.New("the URL must start with https://, http://, ssh://, git:// or file://")
	}
	return newRemote(dial, opts.CacheDir, name)
}

// Fetch returns the commit that is followed now, wherever the ref has moved. If it has not, only
// the refs are read. An error leaves the Repo usable.
func (r *Repo) Fetch(ctx context.Context) (Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return Commit{}, fmt.Errorf("fetch %s: %w", r.name, fs.ErrClosed)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("not done after %s: %w", r.timeout, context.DeadlineExceeded))
	defer cancel()
	err := r.source.fetch(ctx, r.selector, r.target, func(s store, target plumbing.Hash) error {
		return r.read(ctx, s, target)
	})
	if err != nil {
		return Commit{}, fmt.Errorf("fetch %s: %w", r.name, cmp.Or(context.Cause(ctx), err))
	}
	return r.trusted()
}

// trusted returns the last commit if the keys allow it now: they change without a push.
func (r *Repo) trusted() (Commit, error) {
	if len(r.keyFiles) == 0 {
		return r.last, nil
	}
	keys, err := readKeyring(r.keyFiles)
	if err != nil {
		return Commit{}, err
	}
	if err := keys.verify(r.signed); err != nil {
		return Commit{}, fmt.Errorf("%s: the commit %s %w", r.name, r.last.Hash, err)
	}
	return r.last, nil
}

// read makes target the last commit, but only once all of it has been read.
func (r *Repo) read(ctx context.Context, s store, target plumbing.Hash) error {
	commit, err := s.commit(target)
	if err != nil {
		return err
	}
	if err := r.graph.load(ctx, s, commit.Hash); err != nil {
		return err
	}
	tree, err := treeReader{store: s}.read(ctx, commit.TreeHash, r.last.FS)
	if err != nil {
		return err
	}
	signed, err := signatureOf(commit)
	if err != nil {
		return err
	}
	r.target, r.last, r.signed = target, r.graph.describe(commit), signed
	r.last.FS = tree
	return nil
}

// Close removes the temporary cache, if there is one.
func (r *Repo) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.source.close()
}

// String is the URL without credentials.
func (r *Repo) String() string { return r.name }
