package secrets

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
)

// Create writes a new file, and fails if anything has its name. The content is on the disk
// when it returns, as the caller may remove the only other copy next.
func Create(name string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
