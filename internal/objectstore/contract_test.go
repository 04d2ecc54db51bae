package objectstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError fails unless an error has all of the words.
func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("the error is %v, and should have %q", err, word)
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

// writing writes in pieces that fit no part.
func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for piece := range slices.Chunk(content, 70001) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func read(t testing.TB, s Store, name string) []byte {
	t.Helper()
	file, err := s.Get(t.Context(), name)
	check(t, err)
	defer file.Close()
	return must(io.ReadAll(file))
}

func wantObjects(t testing.TB, s Store, want ...string) {
	t.Helper()
	objects, err := s.List(t.Context())
	check(t, err)
	var names []string
	for _, o := range objects {
		names = append(names, o.Name)
	}
	if !slices.Equal(names, want) {
		t.Fatalf("the store lists %q, and should %q", names, want)
	}
}

// wantUploads sweeps nothing away.
func wantUploads(t testing.TB, s Store, want ...string) {
	t.Helper()
	var names []string
	check(t, s.Sweep(t.Context(), func(o Object) bool {
		names = append(names, o.Name)
		return false
	}))
	if !slices.Equal(names, want) {
		t.Fatalf("the unfinished uploads are %q, and should be %q", names, want)
	}
}

// testContract is what every Store does. open returns the one in a folder, and an object of part bytes is sent in one piece.
func testContract(t *testing.T, open func(folder string) Store, part int) {
	ctx, large := t.Context(), noise(2*part+1)
	t.Run("Empty", func(t *testing.T) {
		s := open("empty")
		wantObjects(t, s)
		wantUploads(t, s)
		check(t, s.Delete(ctx, "a"))
		_, getErr := s.Get(ctx, "a")
		if _, err := s.Stat(ctx, "a"); !errors.Is(err, ErrNotFound) || !errors.Is(getErr, ErrNotFound) {
			t.Errorf("Stat gives %v, and Get %v", err, getErr)
		}
	})
	t.Run("Sizes", func(t *testing.T) {
		s := open("sizes/with space+ü")
		for _, size := range []int{0, 1, part, part + 1, 2 * part} {
			check(t, s.Put(ctx, "a", writing(large[:size])))
			if !bytes.Equal(read(t, s, "a"), large[:size]) {
				t.Errorf("%d bytes come back changed", size)
			}
			for _, o := range append(must(s.List(ctx)), must(s.Stat(ctx, "a"))) {
				if o.Name != "a" || o.Size != int64(size) || time.Since(o.Modified).Abs() > time.Hour {
					t.Errorf("%d bytes are listed as %+v", size, o)
				}
			}
		}
		wantUploads(t, s)
		check(t, s.Delete(ctx, "a"))
		wantObjects(t, s)
	})
	t.Run("Neighbours", func(t *testing.T) {
		for _, folder := range []string{"acme", "acme/shop-2", "acme/shop/below"} {
			check(t, open(folder).Create(ctx, "other", []byte("x")))
		}
		s := open("acme/shop")
		check(t, s.Create(ctx, "b", []byte("x")))
		check(t, s.Create(ctx, "a", []byte("x")))
		wantObjects(t, s, "a", "b")
	})
	t.Run("OneCreateWins", func(t *testing.T) {
		s := open("create")
		var writers sync.WaitGroup
		var winners, winner atomic.Int32
		for i := range int32(4) {
			writers.Go(func() {
				if err := s.Create(ctx, "a", []byte{byte(i)}); err == nil {
					winners.Add(1)
					winner.Store(i)
				} else if !errors.Is(err, ErrExists) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if err := s.Create(ctx, "a", []byte("late")); !errors.Is(err, ErrExists) {
			t.Errorf("a later one gives %v", err)
		}
		if got := read(t, s, "a"); winners.Load() != 1 || !bytes.Equal(got, []byte{byte(winner.Load())}) {
			t.Errorf("%d have won, and the object is %q", winners.Load(), got)
		}
	})
	t.Run("CutUpload", func(t *testing.T) {
		s := open("cut")
		for _, size := range []int{1, part + 1} {
			for _, cause := range []error{io.ErrUnexpectedEOF, context.Canceled} {
				ctx, cancel := context.WithCancel(ctx)
				err := s.Put(ctx, "a", func(w io.Writer) error {
					check(t, writing(large[:size])(w))
					wantObjects(t, s)
					if errors.Is(cause, context.Canceled) {
						cancel()
						return nil
					}
					return cause
				})
				cancel()
				if !errors.Is(err, cause) {
					t.Errorf("%v after %d bytes gives %v", cause, size, err)
				}
				wantObjects(t, s)
				wantUploads(t, s)
			}
		}
	})
	t.Run("Sweep", func(t *testing.T) {
		s := open("sweep/shop")
		check(t, s.Create(ctx, "whole", []byte("x")))
		err := s.Put(ctx, "a", func(w io.Writer) error {
			check(t, writing(large[:part+1])(w))
			for _, other := range []string{"sweep", "sweep/sho"} {
				wantUploads(t, open(other))
			}
			wantUploads(t, s, "a")
			check(t, s.Sweep(ctx, func(Object) bool { return true }))
			wantUploads(t, s)
			return nil
		})
		if err == nil {
			t.Error("an upload succeeds that was swept away")
		}
		wantObjects(t, s, "whole")
	})
	t.Run("CancelledList", func(t *testing.T) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		if _, err := open("acme").List(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("it gives %v", err)
		}
	})
}
