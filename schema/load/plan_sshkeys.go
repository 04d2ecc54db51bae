package load

import (
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// publicKey matches a line of authorized_keys, with or without options before the key's type.
var publicKey = regexp.MustCompile(`(^| )(ssh|ecdsa|sk)-\S+ \S`)

// decodeSSHKeys never repeats an entry in a message, as it may be a private key.
func decodeSSHKeys(p *setPlan, field *fields.Field) string {
	var keys []string
	for _, item := range field.Items() {
		if strings.Contains(item.Text(), "PRIVATE KEY") {
			item.Errorf("is a private key; write the public one, from the .pub file")
			continue
		}
		for line := range strings.Lines(item.Text()) {
			key := strings.Join(strings.Fields(line), " ")
			if key == "" || key[0] == '#' {
				continue
			}
			if !publicKey.MatchString(key) {
				item.Errorf(`is not a public key; write the content of the .pub file, such as "ssh-ed25519 AAAA..."`)
			}
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return schema.Undeclared
	}
	slices.Sort(keys)
	p.set.Machine.SSHKeys = slices.Compact(keys)
	return p.hashed(strings.Join(p.set.Machine.SSHKeys, "\n"))
}
