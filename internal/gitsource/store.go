package gitsource

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// maxObjectBytes is the size above which a file is listed but cannot be read.
const maxObjectBytes = 32 << 20

var errTooLarge = fmt.Errorf("larger than %d MiB, the most that planctl reads of a file in Git", maxObjectBytes>>20)

// store is a Git object database on disk. It is opened for one job and then closed: go-git
// notices no new pack, holds its indexes in memory, and is not safe for concurrent use.
type store struct{ *filesystem.Storage }

func openStore(dir billy.Filesystem) store {
	return store{filesystem.NewStorageWithOptions(dir, cache.NewObjectLRU(16*cache.MiByte), filesystem.Options{
		KeepDescriptors:      true,
		LargeObjectThreshold: maxObjectBytes,
		AlternatesFS:         osfs.New("/"),
	})}
}

// object reads an object and checks it against its hash, which go-git does not.
// With errTooLarge it still gives the object, for its size.
func (s store) object(hash plumbing.Hash) (obj plumbing.EncodedObject, data []byte, err error) {
	defer func() {
		// go-git trusts the offsets in a pack index, and panics on a damaged one.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("object %s: %w", hash, err)
		}
	}()
	obj, err = s.EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return nil, nil, err
	}
	if obj.Size() > maxObjectBytes {
		return obj, nil, errTooLarge
	}
	r, err := obj.Reader()
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	data = make([]byte, obj.Size())
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, nil, err
	}
	if plumbing.ComputeHash(obj.Type(), data) != hash {
		return nil, nil, errors.New("damaged: it does not match its hash")
	}
	return obj, data, nil
}

// commit reads a commit, through any annotated tags.
func (s store) commit(hash plumbing.Hash) (*object.Commit, error) {
	obj, _, err := s.object(hash)
	if err != nil {
		return nil, err
	}
	switch obj.Type() {
	case plumbing.CommitObject:
		return object.DecodeCommit(s, obj)
	case plumbing.TagObject:
		tag, err := object.DecodeTag(s, obj)
		if err != nil {
			return nil, err
		}
		return s.commit(tag.Target)
	}
	return nil, fmt.Errorf("%s is a %s, not a commit", hash, obj.Type())
}
