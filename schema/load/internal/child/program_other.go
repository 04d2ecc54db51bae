//go:build !linux

package child

import (
	"cmp"
	"fmt"
	"os"
)

// ownProgram gives the program's file for as long as that is the one running. Another
// release could misread a task, or leave a field out of its result.
func ownProgram() func() (string, error) {
	name, nameErr := os.Executable()
	first, firstErr := os.Stat(name)
	return func() (string, error) {
		if err := cmp.Or(nameErr, firstErr); err != nil {
			return "", err
		}
		if now, err := os.Stat(name); err != nil || !os.SameFile(first, now) || !first.ModTime().Equal(now.ModTime()) {
			return "", fmt.Errorf("%s has been replaced or removed since it started; start it again", name)
		}
		return name, nil
	}
}
