package schema

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"
)

// A digest for several clusters is long, and a part of it would do for a part of them. So it ends in a check of the rest.

const checkLength = 4

var clusterDigest = regexp.MustCompile(`^[0-9a-f]{12}$`)

// Base32Hash returns so many letters and digits that stand for some texts.
func Base32Hash(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:length]
}

// WithCheck makes a digest of a body, unless that is empty.
func WithCheck(body string) string {
	if body == "" {
		return ""
	}
	return body + Base32Hash(checkLength, body)
}

// DigestBody returns a digest, in any letter case, without its check. whole is false for one that is cut short or mistyped.
func DigestBody(digest string) (body string, whole bool) {
	if digest = strings.ToLower(digest); clusterDigest.MatchString(digest) {
		return digest, true
	}
	body = digest[:max(len(digest)-checkLength, 0)]
	return body, body != "" && WithCheck(body) == digest
}
