// Package lockfile reads and writes the file that holds the commit of each collection's tag.
package lockfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Name is the file's name.
const Name = "planctl.lock"

const header = "# Written by planctl templates lock. Each line is: commit tag repository\n"

// A Pin is a tag of a repository.
type Pin struct{ Git, Tag string }

// A Lock holds the commit of each pin.
type Lock map[Pin]string

var entry = regexp.MustCompile(`^([0-9a-fA-F]{40})\s+(\S+)\s+(.+)$`)

// Parse reads a lock file. Its name is for messages.
func Parse(name string, data []byte) (Lock, error) {
	lock := Lock{}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		match := entry.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("%s:%d is not a commit, a tag and a repository; fix the line, or remove it and run planctl templates lock", name, i+1)
		}
		pin, commit := Pin{Git: match[3], Tag: match[2]}, strings.ToLower(match[1])
		if other, repeated := lock[pin]; repeated && other != commit {
			return nil, fmt.Errorf("%s:%d gives the tag %s a second commit; keep one line", name, i+1, pin.Tag)
		}
		lock[pin] = commit
	}
	return lock, nil
}

// Format returns the file's content.
func (l Lock) Format() []byte {
	var lines []string
	for pin, commit := range l {
		lines = append(lines, fmt.Sprintf("%s %s %s\n", commit, pin.Tag, pin.Git))
	}
	slices.Sort(lines)
	return []byte(header + strings.Join(lines, ""))
}
