package secrets

import (
	"errors"
	"io"
	"strings"

	"filippo.io/age"
)

// EncryptStream returns a writer of a binary age file for public keys. Its Close ends that file.
func EncryptStream(sealed io.Writer, recipients []string) (io.WriteCloser, error) {
	parsed, err := age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n")))
	if err != nil {
		return nil, err
	}
	return age.Encrypt(sealed, parsed...)
}

// ErrOtherKey is the error of DecryptStream for a file that none of the key's identities opens.
var ErrOtherKey = errors.New("was sealed for another key")

// DecryptStream returns the content of a binary age file. Its error ends a sentence about the file.
func (k *Key) DecryptStream(sealed io.Reader) (io.Reader, error) {
	plain, err := age.Decrypt(sealed, k.identities...)
	if _, other := errors.AsType[*age.NoIdentityMatchError](err); other {
		return nil, ErrOtherKey
	} else if err != nil {
		return nil, errors.New("is no age file") // The cause quotes it.
	}
	return plain, nil
}
