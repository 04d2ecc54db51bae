package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

type sshHost struct {
	opts     Options
	endpoint transport.Endpoint
}

func (h sshHost) dial(ctx context.Context) (session, error) {
	host := address(h.endpoint, 22)
	known, err := h.knownHosts()
	if err != nil {
		return nil, err
	}
	keys, err := h.keys(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, host)
	if err != nil {
		return nil, err
	}
	client, channels, requests, err := ssh.NewClientConn(conn, host, &ssh.ClientConfig{
		User:            cmp.Or(h.opts.Username, h.endpoint.User, "git"),
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback: explainHostKey(known.HostKeyCallback()),
		// Otherwise the host may present a key of a type that known_hosts lacks.
		HostKeyAlgorithms: known.HostKeyAlgorithms(host),
	})
	if err != nil {
		return nil, err
	}
	return startUploadPack(ssh.NewClient(client, channels, requests), conn, h.endpoint.Path)
}

func startUploadPack(client *ssh.Client, conn net.Conn, path string) (session, error) {
	command, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	complaints, complaintsErr := command.StderrPipe()
	if err := cmp.Or(inErr, outErr, complaintsErr); err != nil {
		return nil, err
	}
	explain := func(err error) error {
		if !errors.Is(err, packp.ErrEmptyInput) {
			return err
		}
		said, _ := io.ReadAll(io.LimitReader(complaints, 500))
		return fmt.Errorf("the host hung up, saying %q", strings.Join(strings.Fields(string(said)), " "))
	}
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	quoted := "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	return &stream{in: in, out: out, conn: conn, explain: explain}, command.Start(transport.UploadPackServiceName + " " + quoted)
}

// sshFiles gives those of the named files in ~/.ssh that exist.
func sshFiles(names ...string) (paths []string) {
	home, err := os.UserHomeDir()
	for _, name := range names {
		if dir := filepath.Join(home, ".ssh"); err == nil && exists(dir, name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func (h sshHost) knownHosts() (*knownhosts.HostKeyDB, error) {
	files := []string{h.opts.KnownHostsFile}
	if h.opts.KnownHostsFile == "" {
		if files = sshFiles("known_hosts"); exists("/etc/ssh", "ssh_known_hosts") {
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

// keys gives the named key alone, or else every key at hand, as ssh would try them.
func (h sshHost) keys(ctx context.Context) ([]ssh.Signer, error) {
	if h.opts.SSHKeyFile != "" {
		key, err := readKey(h.opts.SSHKeyFile)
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
		return nil, errors.New("no SSH key: name a key file, or load a key into ssh-agent")
	}
	return keys, nil
}

func readKey(path string) (ssh.Signer, error) {
	data, err := readText(path, "SSH key")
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
