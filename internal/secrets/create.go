package secrets

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Create writes a new file, and fails if anything has its name. The content is on the disk
// when it returns, as the caller may remove the only other copy next.
func Create(name string, content []byte, mode fs.FileMode) error {
	return CreateFrom(name, bytes.NewReader(content), mode)
}

// CreateFrom is Create for a stream. If that fails, no file is left.
func CreateFrom(name string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
