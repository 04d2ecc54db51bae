package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/planctl/planctl/internal/secrets"
)

// Whoever makes these changes can write to the store, and knows the public age key.
func TestChangedBackupIsRefused(t *testing.T) {
	s := newShelf(t)
	ours, older := s.take(1, ""), s.take(0, "")
	name, original, file := ours.Name, s.get(ours.Name+manifestSuffix), s.get(ours.File)
	public := s.keyring.AgeKey.Recipients()

	forger := newShelf(t).with(func(o *Options) { o.Keyring.Recipients = append(o.Keyring.AgeKey.Recipients(), public...) })
	forged := forger.manifest(forger.take(1, "").Name)
	s.put(forged.File, forger.get(forged.File))
	neighbour := s.with(func(o *Options) { o.Keyring.Cluster = "shop-2" })
	theirs := neighbour.manifest(neighbour.take(1, "").Name)

	edit := func(change func(*manifest)) func() { return func() { s.edit(name, change) } }
	for what, c := range map[string]struct {
		change func()
		want   error
		// listed is true where only the key or the whole snapshot can tell.
		listed bool
	}{
		"no manifest":       {func() { check(t, os.Remove(s.path(name+manifestSuffix))) }, ErrMissing, false},
		"a cut manifest":    {func() { s.put(name+manifestSuffix, original[:99]) }, ErrDamaged, false},
		"an older manifest": {func() { s.put(name+manifestSuffix, s.get(older.Name+manifestSuffix)) }, ErrDamaged, false},
		"no snapshot":       {func() { check(t, os.Remove(s.path(ours.File))) }, ErrDamaged, false},
		"a cut snapshot":    {func() { s.put(ours.File, file[1:]) }, ErrDamaged, false},
		"another snapshot":  {func() { s.put(ours.File, s.get(older.File)) }, ErrDamaged, true},
		"a changed bit":     {func() { s.put(ours.File, slices.Concat(file[:400], []byte{file[400] ^ 1}, file[401:])) }, ErrDamaged, true},
		"a newer format":    {func() { s.put(name+manifestSuffix, []byte(`{"taken": 5, "format": 2}`)) }, ErrNewerFormat, false},
		"another cluster's": {edit(func(m *manifest) { *m = theirs }), ErrOtherCluster, false},
		"another fleet's":   {edit(func(m *manifest) { m.Fleet = "other" }), ErrOtherCluster, false},
		"no keys":           {edit(func(m *manifest) { m.Keys, m.Record, m.MAC = "", "", nil }), ErrOtherCluster, false},
		"a path":            {edit(func(m *manifest) { m.File = "../shop-2/" + theirs.File }), ErrDamaged, false},
		"an escape code":    {edit(func(m *manifest) { m.Reason = "\x1b[2J" }), ErrDamaged, false},
		"forged whole":      {edit(func(m *manifest) { *m = forged }), ErrOtherKey, true},
		"a neighbour's keys": {edit(func(m *manifest) {
			m.Keys = theirs.Keys
			m.MAC = neighbour.keys.Keys.BackupMAC(m.content())
		}), ErrOtherKey, true},
		"a forged snapshot": {edit(func(m *manifest) { m.File, m.FileSize, m.FileSHA256 = forged.File, forged.FileSize, forged.FileSHA256 }), ErrDamaged, true},
		"a forged record":   {edit(func(m *manifest) { m.Record = string(must(secrets.Encrypt([]byte("{}"), public))) }), ErrDamaged, true},
		"an older one, renamed": {edit(func(m *manifest) {
			*m = s.manifest(older.Name)
			m.Name, m.Taken = name, ours.Taken
		}), ErrDamaged, true},
	} {
		t.Run(what, func(t *testing.T) {
			s.put(name+manifestSuffix, original)
			s.put(ours.File, file)
			check(t, s.verify(name))
			c.change()
			wantKind(t, s.verify(name), c.want)
			if good := slices.ContainsFunc(must(s.List(t.Context())), func(e Entry) bool { return e.Name == name && e.Good() }); good != c.listed {
				t.Errorf("it is listed as good: %t", good)
			}
		})
	}
	wantKind(t, s.verify("../shop-2/"+theirs.Name), ErrOtherCluster)
}

func TestWhoCanOpenIt(t *testing.T) {
	for _, plain := range []bool{false, true} {
		s, colleague := newShelf(t).with(func(o *Options) { o.PlainEtcd = plain }), newAgeKey(t)
		both := slices.Sorted(slices.Values(append(s.keyring.AgeKey.Recipients(), colleague.Recipients()...)))
		alone, shared := s.take(0, ""), s.with(func(o *Options) { o.Keyring.Recipients = both }).take(1, "")
		other := s.with(func(o *Options) { o.Keyring.AgeKey, o.Keyring.Recipients = colleague, both })
		check(t, other.verify(shared.Name))
		wantKind(t, other.verify(alone.Name), ErrOtherKey)
		wantKind(t, s.with(func(o *Options) { o.Keyring.AgeKey = nil }).verify(alone.Name), ErrOtherKey)
		if plain {
			check(t, s.verify(s.with(func(o *Options) { o.Keyring.AgeKey, o.Keyring.Recipients = nil, both }).take(2, "").Name))
		} else {
			s.keys.Recipients = both // As on a site whose keys were once sealed for both.
			check(t, other.verify(s.take(2, "").Name))
		}
	}
}

// A reader that counts bytes, and never sees the error, must not get a whole snapshot either.
func TestSnapshotSwappedAfterDescribe(t *testing.T) {
	s := newShelf(t)
	ours, other := s.take(0, ""), s.take(1, "")
	b := must(s.Describe(t.Context(), ours.Name))
	for _, file := range [][]byte{s.get(other.File), append(s.get(ours.File), 0)} {
		s.put(ours.File, file)
		plain, err := s.Snapshot(t.Context(), b)
		if err == nil {
			_, err = io.ReadFull(plain, make([]byte, b.Size))
			plain.Close()
		}
		wantKind(t, err, ErrDamaged)
	}
}

func TestPlainEtcdOfAnotherSize(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	info := s.take(0, "")
	for _, size := range []int64{info.Size - 1, info.Size + 1} {
		s.edit(info.Name, func(m *manifest) { m.Size = size })
		wantKind(t, s.verify(info.Name), ErrDamaged)
	}
}

func TestCutDownloadIsNoDamage(t *testing.T) {
	s := newShelf(t)
	b := must(s.Describe(t.Context(), s.take(0, "").Name))
	s.store = quirky{Store: s.store, cutsReads: true}
	_, listErr := s.List(t.Context())
	for _, err := range []error{listErr, s.Verify(t.Context(), b), s.verify(b.Name)} {
		wantKind(t, err, ErrUnreachable)
	}
}

func TestDigest(t *testing.T) {
	s := newShelf(t)
	name := s.take(0, "").Name
	digest, text := must(s.Describe(t.Context(), name)).Digest, s.get(name+manifestSuffix)
	var sorted map[string]json.RawMessage
	check(t, json.Unmarshal(text, &sorted))
	for _, saved := range [][]byte{append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), must(json.Marshal(sorted))} {
		if s.put(name+manifestSuffix, saved); must(s.Describe(t.Context(), name)).Digest != digest {
			t.Error("a manifest that was saved again is another")
		}
	}
	check(t, os.Remove(s.path(name+manifestSuffix)))
	again := s.take(0, "")
	if again.Name != name || must(s.Describe(t.Context(), name)).Digest == digest {
		t.Error("another backup of the name has the same digest")
	}
	if again.FileSHA256 != fmt.Sprintf("%x", sha256.Sum256(s.get(again.File))) {
		t.Error("sha256sum would not agree with the manifest")
	}
}
