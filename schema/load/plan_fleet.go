package load

import (
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const missingFleetName = `is missing; write fleet: name: "NAME" here or in a parent folder`

func decodeFleet(dir *dirPlan) {
	field := dir.root.Get("fleet")
	name := field.Get("name")
	dir.fleet = &schema.Fleet{Name: name.Text(), Paused: field.Get("paused").Bool()}
	if name.Stated() {
		checkName(name, name.Text())
	} else if len(dir.root.Get("cluster").Items()) > 0 {
		name.Errorf(missingFleetName)
	}
	decodeFleetGuards(field, dir.fleet)
	decodeStages(field.Get("stages"), dir.fleet)
	dir.fleet.Freezes = freezesOf(field.Get("freezes"))
	dir.fleet.Windows = windowsOf(field.Get("windows"))
	dir.fleet.Recipients = decodeRecipients(field.Get("recipients"))
}

// decodeRecipients repeats no text, nor what age says of it, as it may be a secret key.
func decodeRecipients(field *fields.Field) (keys []string) {
	for _, item := range field.Items() {
		text := strings.ToLower(strings.TrimSpace(item.Text()))
		switch _, err := age.ParseX25519Recipient(text); {
		case strings.Contains(text, "age-secret-key-"):
			item.Errorf("is a secret key; make a new one if others have seen this plan, and write its public key, which starts with age1")
		case err != nil:
			item.Errorf("is no public X25519 key of age; write the 62 characters, from age1 on, that planctl keygen or age-keygen -y prints")
		default:
			keys = append(keys, text)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
