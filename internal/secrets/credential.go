package secrets

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadCredential returns a token, key or certificate file without its byte order mark. Its error says what the file is for and
// leaves out the path, since people pass the secret itself by mistake.
func ReadCredential(path, what string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s file: %w", what, errors.Unwrap(err))
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// ReadToken returns the one line of a file, which is never empty.
func ReadToken(path, what string) (string, error) {
	data, err := ReadCredential(path, what)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsAny(token, "\r\n") {
		return "", fmt.Errorf("%s must hold the %s alone, on one line", path, what)
	}
	return token, nil
}
