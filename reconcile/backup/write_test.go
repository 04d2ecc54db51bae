package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/planctl/planctl/internal/objectstore"
)

func TestRoundTrip(t *testing.T) {
	s, want := newShelf(t), etcdSnapshot(200_000)
	info := must(s.Write(t.Context(), s.draft(noon, "upgrade"), iotest.DataErrReader(bytes.NewReader(want))))
	s.wantFiles([]Info{info})
	b := must(s.Describe(t.Context(), "shop-20260301-120000"))
	if b.Info != info || !reflect.DeepEqual(b.Keys, s.keys.Keys) || !reflect.DeepEqual(b.Record, someRecord) {
		t.Errorf("it is described as %+v", b)
	}
	plain := must(s.Snapshot(t.Context(), b))
	defer plain.Close()
	check(t, iotest.TestReader(plain, want))

	for _, hidden := range []string{s.keys.Keys.Seed, "PRIVATE", vip.Addr().String(), string(want[:32])} {
		if strings.Contains(string(s.get(info.Name+manifestSuffix))+string(s.get(info.File)), hidden) {
			t.Errorf("%q is stored in the clear", hidden)
		}
	}
	keyless := s.with(func(o *Options) { o.Keyring.AgeKey = nil })
	if entries := must(keyless.List(t.Context())); !slices.Equal(entries, []Entry{{Info: info}}) {
		t.Errorf("without a key it is listed as %+v", entries)
	}
}

func TestBadSnapshotIsNoBackup(t *testing.T) {
	s, whole := newShelf(t), etcdSnapshot(100_000)
	changed := slices.Clone(whole)
	changed[7]++
	for name, snapshot := range map[string]io.Reader{
		"empty":       bytes.NewReader(nil),
		"only a hash": bytes.NewReader(etcdSnapshot(0)),
		"short":       bytes.NewReader(whole[:len(whole)-1]),
		"changed":     bytes.NewReader(changed),
		"cut":         io.MultiReader(bytes.NewReader(whole), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		if _, err := s.Write(t.Context(), s.draft(noon, ""), snapshot); err == nil || errors.Is(err, ErrUnreachable) {
			t.Errorf("a snapshot that is %s gives %v", name, err)
		}
		s.wantFiles(nil)
	}
}

func TestNoBackupWithoutKeys(t *testing.T) {
	s := newShelf(t)
	unfinished := s
	unfinished.keys = newKeys(t)
	unfinished.keys.Keys.PKI = nil
	for _, s := range []shelf{
		unfinished,
		s.with(func(o *Options) { o.Keyring.AgeKey = nil }),
		s.with(func(o *Options) { o.Keyring.AgeKey, o.PlainEtcd = nil, true }),
		s.with(func(o *Options) { o.Keyring.Recipients = newAgeKey(t).Recipients() }),
	} {
		if _, err := s.Write(t.Context(), s.draft(noon, ""), bytes.NewReader(etcdSnapshot(512))); err == nil {
			t.Errorf("%+v writes one", s.opts)
		}
		s.wantFiles(nil)
	}
}

// A quirky store changes what a sound one does.
type quirky struct {
	objectstore.Store
	afterPut     func(name string)
	afterCreate  error
	beforeDelete func(name string) error
	cutsReads    bool
}

func (q quirky) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if q.afterPut != nil {
		defer q.afterPut(name)
	}
	return q.Store.Put(ctx, name, write)
}

func (q quirky) Create(ctx context.Context, name string, content []byte) error {
	return errors.Join(q.Store.Create(ctx, name, content), q.afterCreate)
}

func (q quirky) Delete(ctx context.Context, name string) error {
	if err := q.beforeDelete(name); err != nil {
		return err
	}
	return q.Store.Delete(ctx, name)
}

func (q quirky) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := q.Store.Get(ctx, name)
	if err != nil || !q.cutsReads {
		return file, err
	}
	defer file.Close()
	return io.NopCloser(io.MultiReader(bytes.NewReader(must(io.ReadAll(file))[:400]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
}

func TestStoreThatKeepsLess(t *testing.T) {
	s := newShelf(t)
	s.store = quirky{Store: s.store, afterPut: func(name string) { check(t, os.Truncate(s.path(name), 9)) }}
	_, err := s.Write(t.Context(), s.draft(noon, ""), bytes.NewReader(etcdSnapshot(512)))
	wantKind(t, err, ErrUnreachable)
	if entries := must(s.List(t.Context())); len(entries) > 0 {
		t.Errorf("it lists %+v", entries)
	}
}

func TestManifestSentTwiceIsOneBackup(t *testing.T) {
	s := newShelf(t)
	s.store = quirky{Store: s.store, afterCreate: objectstore.ErrExists}
	s.wantFiles([]Info{s.take(0, "")})
}

func TestSameSecond(t *testing.T) {
	s, infos := newShelf(t), make([]Info, 4)
	var writers sync.WaitGroup
	for i := range infos {
		writers.Go(func() { infos[i] = s.take(0, "") })
	}
	writers.Wait()
	s.wantFiles(infos)
	for _, info := range infos {
		check(t, s.verify(info.Name))
	}
}

func TestWriteHoldsNoSnapshotInMemory(t *testing.T) {
	s, snapshot := newShelf(t), etcdSnapshot(8<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(s.Write(t.Context(), s.draft(noon, ""), bytes.NewReader(snapshot)))
	runtime.ReadMemStats(&after)
	if all := after.TotalAlloc - before.TotalAlloc; all > 4<<20 {
		t.Errorf("it took allocations of %d bytes", all)
	}
}
