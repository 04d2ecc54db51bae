package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

var errEtcdHash = errors.New("it does not end in its own hash, so it was cut short or changed")

// An etcdCheck passes on a snapshot, which etcd ends with the SHA-256 of all before. Without that it ends in errEtcdHash.
type etcdCheck struct {
	source io.Reader
	hash   hash.Hash
	// tail is the last bytes so far, which are not hashed yet. hashed tells whether any came before.
	tail   []byte
	hashed bool
}

func newEtcdCheck(snapshot io.Reader) *etcdCheck {
	return &etcdCheck{source: snapshot, hash: sha256.New()}
}

func (c *etcdCheck) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.tail = append(c.tail, p[:n]...)
	if body := len(c.tail) - sha256.Size; body > 0 {
		c.hash.Write(c.tail[:body])
		c.tail, c.hashed = append(c.tail[:0], c.tail[body:]...), true
	}
	if err == io.EOF && (!c.hashed || !bytes.Equal(c.tail, c.hash.Sum(nil))) {
		err = errEtcdHash
	}
	return n, err
}

// A watched reader keeps its error, which so can be told from those of the layers that read it.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

// A tally hashes and counts what is written to it.
type tally struct {
	hash.Hash
	size int64
}

func (t *tally) Write(p []byte) (int, error) {
	t.size += int64(len(p))
	return t.Hash.Write(p)
}

func (t *tally) hex() string { return hex.EncodeToString(t.Sum(nil)) }
