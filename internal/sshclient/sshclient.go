// Package sshclient logs in to a host with the agent, keys and known_hosts that ssh would use.
package sshclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Login says who logs in where.
type Login struct {
	User string
	// Host has a port.
	Host string
	// KeyFile and KnownHostsFile, if set, replace the usual places.
	KeyFile, KnownHostsFile string
}

// Dial connects and logs in. ctx bounds only that, and the caller closes the client.
func (l Login) Dial(ctx context.Context) (*ssh.Client, error) {
	known, err := l.knownHosts()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys, err := l.keys(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, channels, requests, err := ssh.NewClientConn(conn, l.Host, &ssh.ClientConfig{
		User:            l.User,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback: explainHostKey(known.HostKeyCallback()),
		// Otherwise the host may present a key of a type that known_hosts lacks.
		HostKeyAlgorithms: known.HostKeyAlgorithms(l.Host),
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(client, channels, requests), nil
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// sshFiles returns those of the named files in ~/.ssh that exist.
func sshFiles(names ...string) (paths []string) {
	home, err := os.UserHomeDir()
	for _, name := range names {
		if dir := filepath.Join(home, ".ssh"); err == nil && exists(dir, name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func (l Login) knownHosts() (*knownhosts.HostKeyDB, error) {
	files := []string{l.KnownHostsFile}
	if l.KnownHostsFile == "" {
		files = sshFiles("known_hosts")
		if exists("/etc/ssh", "ssh_known_hosts") {
			files = append(files, "/etc/ssh/ssh_known_hosts")
		}
	}
	return knownhosts.NewDB(files...)
}

func explainHostKey(check ssh.HostKeyCallback) ssh.HostKeyCallback {
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		switch err := check(host, remote, key); {
		case knownhosts.IsHostUnknown(err):
			return fmt.Errorf("%s is not in known_hosts; if its key %s is right, add it with ssh-keyscan", host, ssh.FingerprintSHA256(key))
		case knownhosts.IsHostKeyChanged(err):
			return fmt.Errorf("%s presents the key %s, which is not the one in known_hosts; find out why before you replace it", host, ssh.FingerprintSHA256(key))
		default:
			return err
		}
	}
}

// keys returns the named key alone, or else every available key, as ssh would try them.
func (l Login) keys(ctx context.Context) ([]ssh.Signer, error) {
	if l.KeyFile != "" {
		key, err := readKey(l.KeyFile)
		return []ssh.Signer{key}, err
	}
	var keys []ssh.Signer
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
		keys, _ = agent.NewClient(conn).Signers()
	}
	for _, path := range sshFiles("id_ed25519", "id_ecdsa", "id_rsa") {
		if key, err := readKey(path); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("no SSH key: load one into ssh-agent, or put one without a passphrase into ~/.ssh")
	}
	return keys, nil
}

func readKey(path string) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		// The path is left out, since people pass the key itself by mistake.
		return nil, fmt.Errorf("cannot read the SSH key file: %w", errors.Unwrap(err))
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(data)
	if _, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return nil, fmt.Errorf("%s has a passphrase; load it into ssh-agent and name no key file", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a private key in OpenSSH or PEM format: %w", path, err)
	}
	return key, nil
}
