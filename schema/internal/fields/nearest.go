package fields

import (
	"strings"

	"github.com/planctl/planctl/internal/spelling"
)

// Nearest returns the name that a word is most likely a misspelling of, or "".
func Nearest(word string, names []string) string {
	word = strings.ToLower(word)
	best, least := "", min(len(word)/3, 3)+1
	for _, name := range names {
		if d := spelling.Distance(word, strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	if best != "" || len(word) < 4 {
		return best
	}
	// A unit or a qualifier that was left off, as in "memory" for "memoryMiB".
	for _, name := range names {
		if strings.HasPrefix(strings.ToLower(name), word) {
			return name
		}
	}
	return ""
}
