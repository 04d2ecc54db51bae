package spelling

import (
	"regexp"
	"strconv"
	"strings"
)

// Nearest returns the name that a word is most likely a misspelling of, or "".
func Nearest(word string, names []string) string {
	word = strings.ToLower(word)
	best, least := "", min(len(word)/3, 3)+1
	for _, name := range names {
		if d := Distance(word, strings.ToLower(name)); d < least {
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

// Suggest returns the end of a message about an unknown name.
func Suggest(word string, names []string) string {
	if meant := Nearest(word, names); meant != "" {
		return "did you mean " + strconv.Quote(meant) + "?"
	}
	return "choose from " + strings.Join(names, ", ")
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// Slug spells a text with lower-case letters, digits and inner hyphens only. It may come out empty.
func Slug(text string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(text), "-"), "-")
}
