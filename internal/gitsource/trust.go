package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/planctl/planctl/internal/secrets"
)

// sshNamespace is what Git signs under. It keeps a signature made for another purpose from passing.
const sshNamespace = "git"

// A signature is a commit's, with the bytes that it covers. An unsigned commit's has no text.
type signature struct {
	text    string
	payload *plumbing.MemoryObject
}

func signatureOf(commit *object.Commit) (signature, error) {
	s := signature{text: commit.PGPSignature, payload: new(plumbing.MemoryObject)}
	return s, commit.EncodeWithoutSignature(s.payload)
}

// A keyring is the public keys whose commits are trusted.
type keyring struct {
	gpg openpgp.EntityList
	ssh []ssh.PublicKey
}

// verify's error completes the sentence "the commit ...".
func (k keyring) verify(s signature) error {
	payload, err := s.payload.Reader()
	if err != nil {
		return err
	}
	defer payload.Close()
	switch {
	case s.text == "":
		return errors.New("is not signed; push a commit that a trusted key has signed")
	case strings.HasPrefix(s.text, "-----BEGIN PGP "):
		_, err = openpgp.CheckArmoredDetachedSignature(k.gpg, payload, strings.NewReader(s.text), nil)
		if errors.Is(err, pgperrors.ErrUnknownIssuer) {
			return errors.New("is signed by a GPG key that is not trusted; git log --show-signature names it")
		}
	case strings.HasPrefix(s.text, "-----BEGIN SSH "):
		var signed *sshsig.Signature
		signed, err = sshsig.Unarmor([]byte(s.text))
		if err != nil {
			break
		}
		signer := signed.PublicKey
		if !slices.ContainsFunc(k.ssh, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signer.Marshal()) }) {
			return fmt.Errorf("is signed by the SSH key %s, which is not trusted", ssh.FingerprintSHA256(signer))
		}
		err = sshsig.Verify(payload, signed, signer, signed.HashAlgorithm, sshNamespace)
	default:
		return errors.New("has a signature that is neither GPG nor SSH")
	}
	if err != nil {
		return fmt.Errorf("has a signature that is not valid: %w", err)
	}
	return nil
}

func readKeyring(files []string) (keyring, error) {
	var k keyring
	for _, file := range files {
		data, err := secrets.ReadCredential(file, "trusted keys")
		if err != nil {
			return keyring{}, err
		}
		before := len(k.gpg) + len(k.ssh)
		if err := k.add(string(data)); err != nil {
			return keyring{}, fmt.Errorf("%s:%w", file, err)
		}
		if len(k.gpg)+len(k.ssh) == before {
			return keyring{}, fmt.Errorf("%s holds no key", file)
		}
	}
	return k, nil
}

// add reads any mix of GPG key blocks and SSH key lines. Its error starts with the line's number.
func (k *keyring) add(text string) error {
	lines := regexp.MustCompile(`[ \t]*(?:\r\n|\r|\n)[ \t]*`).Split(strings.Trim(text, " \t"), -1)
	for i := 0; i < len(lines); i++ {
		var err error
		line, number := lines[i], i+1
		switch {
		case line == "" || line[0] == '#':
		case strings.Contains(line, "PRIVATE KEY"):
			err = errors.New("this is a private key; give the public one")
		case line == "-----BEGIN PGP PUBLIC KEY BLOCK-----":
			length := slices.Index(lines[i:], "-----END PGP PUBLIC KEY BLOCK-----")
			err = k.addGPG(lines[i : i+length+1])
			i += length
		default:
			err = k.addSSH(line)
		}
		if err != nil {
			return fmt.Errorf("%d: %w", number, err)
		}
	}
	return nil
}

func (k *keyring) addGPG(block []string) error {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(strings.Join(block, "\n")))
	if err != nil {
		return fmt.Errorf("%w; export the key again with gpg --export --armor", err)
	}
	k.gpg = append(k.gpg, keys...)
	return nil
}

// addSSH takes the line of a .pub file or of Git's allowed signers file. It refuses a restriction
// that it would not enforce.
func (k *keyring) addSSH(line string) error {
	// The parser takes one field before the key. Here that is the principals, or else the options.
	key, _, fields, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		principals := strings.IndexAny(line, " \t")
		key, _, fields, _, err = ssh.ParseAuthorizedKey([]byte(line[principals+1:]))
	}
	if err != nil {
		return errors.New("not a public key; give the line of an SSH .pub file, or the output of gpg --export --armor")
	}
	for _, field := range fields {
		name, value, isOption := strings.Cut(strings.ToLower(field), "=")
		forGit := name == "namespaces" && slices.Contains(strings.Split(strings.Trim(value, `"`), ","), sshNamespace)
		if isOption && !forGit || name == "cert-authority" {
			return fmt.Errorf("planctl cannot honour %s; remove the option or the line", field)
		}
	}
	k.ssh = append(k.ssh, key)
	return nil
}
