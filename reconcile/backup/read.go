package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/internal/secrets"
)

// Snapshot returns etcd's snapshot from a backup that Describe has returned. Nothing of it may be trusted
// until io.EOF: unless every hash matches, it ends in an error instead, and before its last byte.
func (r *Repository) Snapshot(ctx context.Context, b *Backup) (io.ReadCloser, error) {
	file, err := r.store.Get(ctx, b.File)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, b.checkFile(objectstore.Object{}, false)
	} else if err != nil {
		return nil, unreachable(err)
	}
	s := &snapshot{Closer: file, info: b.Info, left: b.Size, sealed: tally{Hash: sha256.New()}}
	s.file.Reader = io.TeeReader(io.LimitReader(file, b.FileSize+1), &s.sealed)
	packed, err := r.keyring.AgeKey.DecryptStream(&s.file)
	if err == nil {
		packed, err = gzip.NewReader(packed)
	}
	if err != nil {
		file.Close()
		return nil, s.explain(err)
	}
	s.plain = newEtcdCheck(packed)
	return s, nil
}

// Verify reads all of a backup that Describe has returned.
func (r *Repository) Verify(ctx context.Context, b *Backup) error {
	plain, err := r.Snapshot(ctx, b)
	if err != nil {
		return err
	}
	defer plain.Close()
	_, err = io.Copy(io.Discard, plain)
	return err
}

type snapshot struct {
	io.Closer
	info   Info
	file   watched
	sealed tally
	plain  io.Reader
	// left is how much of plain is still to come.
	left int64
	err  error
}

func (s *snapshot) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.plain.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	switch {
	case s.left == 0 && (err == nil || err == io.EOF) && s.endsHere():
		s.err = io.EOF
	case s.left == 0 || err != nil:
		n, s.err = 0, s.explain(err)
	}
	return n, s.err
}

// endsHere reads the ends of all layers, at which each checks itself.
func (s *snapshot) endsHere() bool {
	for _, layer := range []io.Reader{s.plain, &s.file} {
		if _, err := io.ReadFull(layer, make([]byte, 1)); err != io.EOF {
			return false
		}
	}
	return s.sealed.size == s.info.FileSize && s.sealed.hex() == s.info.FileSHA256
}

func (s *snapshot) explain(err error) error {
	switch {
	case s.file.err != nil:
		return unreachable(s.file.err)
	case errors.Is(err, secrets.ErrOtherKey):
		return faultf(ErrOtherKey, "the snapshot of the backup %s %w; %s", s.info.Name, err, addTheKey)
	}
	return damaged(s.info.Name, "its snapshot is not the one that was stored")
}
