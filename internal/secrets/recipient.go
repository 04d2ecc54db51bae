package secrets

import (
	"crypto/ecdh"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
)

// Generate writes a new key file as age-keygen would, and returns its public key. It replaces no file.
func Generate(name string) (public string, err error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	public = identity.Recipient().String()
	text := fmt.Sprintf("# created: %s\n# public key: %s\n%s\n", time.Now().UTC().Format(time.RFC3339), public, identity)
	return public, Create(name, []byte(text), 0o600)
}

// Recipients returns the public key of each identity, sorted.
func (k *Key) Recipients() (public []string) {
	for _, identity := range k.identities {
		public = append(public, fmt.Sprint(recipientOf(identity)))
	}
	return slices.Compact(slices.Sorted(slices.Values(public)))
}

// PostQuantum reports whether a public key is of that kind. age seals no file for both kinds.
func PostQuantum(public string) bool { return strings.HasPrefix(public, "age1pq1") }

// Encrypt returns an armored age file for public keys.
func Encrypt(plain []byte, recipients []string) ([]byte, error) {
	parsed, err := age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n")))
	if err != nil {
		return nil, err
	}
	return (&Sealer{recipients: parsed}).encrypt(plain)
}

// SharedSecret returns what only the owners of two public keys can work out. own is one of Recipients.
// An age file proves nothing of who wrote it, and a MAC with this secret does.
func (k *Key) SharedSecret(own, other string) ([]byte, error) {
	i := slices.IndexFunc(k.identities, func(identity age.Identity) bool { return fmt.Sprint(recipientOf(identity)) == own })
	if i < 0 {
		return nil, errors.New("the key file lacks that key")
	}
	secret := fmt.Sprint(k.identities[i])
	if own == other {
		return []byte(secret), nil
	}
	if PostQuantum(own) || PostQuantum(other) {
		return nil, errors.New("a post-quantum key shares no secret with another")
	}
	private, err := ecdh.X25519().NewPrivateKey(keyBytes(secret))
	if err != nil {
		return nil, err
	}
	public, err := ecdh.X25519().NewPublicKey(keyBytes(other))
	if err != nil {
		return nil, err
	}
	return private.ECDH(public)
}

// keyBytes returns the data of a key in Bech32, for which age exports no decoder.
func keyBytes(key string) (data []byte) {
	const alphabet, checksum = "qpzry9x8gf2tvdw0s3jn54khce6mua7l", 6
	text := strings.ToLower(key[strings.LastIndexByte(key, '1')+1:])
	pending, bits := 0, 0
	for _, letter := range text[:max(len(text)-checksum, 0)] {
		pending, bits = pending<<5&0xfff|strings.IndexRune(alphabet, letter), bits+5
		if bits >= 8 {
			bits -= 8
			data = append(data, byte(pending>>bits&0xff))
		}
	}
	return data
}
