package importer

import (
	"regexp"
	"slices"
)

// The sources do not mark their secrets, so names and content have to tell. In doubt a value
// is left out, with a note: that costs a minute, and a secret in Git stays there.

var (
	// secretName matches a name whose value is itself a secret.
	secretName = regexp.MustCompile(`(?i)(secret|password|passwd|passphrase|token|credentials?|(private|api|access|secret)_?key)$`)
	// secretive matches text that may hold a credential.
	secretive = regexp.MustCompile(`(?i)passw|passphrase|(\b|_)(pass|pwd?|auth)(\b|_)|secret|token|priv(ate)?.?key|credential|bearer|authorization|` +
		`(api|access).?key|key"?\s*[:=]|-key-data|psk|://[^/\s]+@`)
)

// mayBeSecret reports whether a value's text, or any key or text inside it, looks like a credential.
func (v value) mayBeSecret() bool {
	return secretive.MatchString(v.scalar) || slices.ContainsFunc(v.children, func(child value) bool {
		return secretive.MatchString(child.key) || child.mayBeSecret()
	})
}
