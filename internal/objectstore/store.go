// Package objectstore keeps files in one folder, which is in an S3 bucket or on this machine.
package objectstore

import (
	"context"
	"errors"
	"io"
	"time"
)

// A Store is one folder of objects, whose names have no slash. Opening one reads and writes nothing there, and
// it needs no closing. Its errors hold no secret.
type Store interface {
	// Put stores what write writes, in constant memory. The object appears whole, or not at all if write
	// fails. It replaces one of its name. A kill leaves something that only Sweep sees.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Create stores a small object, unless the name is taken: that is ErrExists.
	Create(ctx context.Context, name string, content []byte) error
	// Get and Stat return ErrNotFound for an object that is not there.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	Stat(ctx context.Context, name string) (Object, error)
	// List returns the objects by name, without those in folders below.
	List(ctx context.Context) ([]Object, error)
	// Delete succeeds for an object that is not there.
	Delete(ctx context.Context, name string) error
	// Sweep asks about each upload that has not ended, and discards the abandoned ones. Their Size is
	// unset, and so is Modified if the server does not tell it.
	Sweep(ctx context.Context, abandoned func(Object) bool) error
}

// An Object is one file of a Store.
type Object struct {
	Name string
	Size int64
	// Modified is by the store's clock.
	Modified time.Time
}

// The errors of a Store that callers act on.
var (
	ErrNotFound = errors.New("no such object")
	ErrExists   = errors.New("the object exists")
)
