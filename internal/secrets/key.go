// Package secrets reads credential files, and encrypts and decrypts files with age. What it
// decrypts stays in memory.
package secrets

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Suffix ends the name of an encrypted file.
const Suffix = ".age"

// A Key is the identities of one key file.
type Key struct {
	// Sum is the hash of the file.
	Sum        [sha256.Size]byte
	identities []age.Identity
}

// ReadKey reads a file that Generate or age-keygen wrote.
func ReadKey(name string) (*Key, error) {
	if strings.Contains(strings.ToUpper(name), "AGE-SECRET-KEY-1") {
		return nil, errors.New("--age-key takes the path of a key file, not the key")
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the age key: %w", err)
	}
	identities, err := age.ParseIdentities(withoutBOM(data))
	if err != nil {
		// The cause may quote the key.
		return nil, fmt.Errorf("%s is not an age key: each line must be a comment or start with AGE-SECRET-KEY-, as planctl keygen writes it", name)
	}
	return &Key{Sum: sha256.Sum256(data), identities: identities}, nil
}

func withoutBOM(data []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
}

const binaryHeader = "age-encryption.org/"

var errDamaged = errors.New("is damaged, or is not an age file; seal it again with --force")

// Decrypt returns the content of an age file, armored or binary. Its error ends a
// sentence that starts with the file's name.
func (k *Key) Decrypt(sealed []byte) ([]byte, error) {
	var in io.Reader = bytes.NewReader(sealed)
	if !bytes.HasPrefix(sealed, []byte(binaryHeader)) {
		in = armor.NewReader(withoutBOM(sealed))
	}
	// The causes quote the file, which may not be encrypted at all.
	plain, err := age.Decrypt(in, k.identities...)
	if _, other := errors.AsType[*age.NoIdentityMatchError](err); other {
		return nil, errors.New("was sealed for another key; give that key with --age-key, or seal the file again with --force")
	} else if err != nil {
		return nil, errDamaged
	}
	data, err := io.ReadAll(plain)
	if err != nil {
		return nil, errDamaged
	}
	return data, nil
}
