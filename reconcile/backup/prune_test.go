package backup

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/schema"
)

func (s shelf) prune(latest Info, keep int, protect ...string) []string {
	s.t.Helper()
	removed, err := s.Prune(s.t.Context(), latest.Name, keep, protect...)
	check(s.t, err)
	return removed
}

// age dates files back by the store's clock.
func (s shelf) age(files ...string) {
	for _, file := range files {
		check(s.t, os.Chtimes(s.path(file), time.Time{}, time.Now().Add(-2*abandonedAfter)))
	}
}

func TestPrune(t *testing.T) {
	s := newShelf(t)
	var all []Info
	for hour, reason := range []string{"upgrade", "restore", "upgrade", "", "voters", "", "", ""} {
		all = append(all, s.take(hour, reason))
	}
	if removed := s.prune(all[7], 2, all[3].Name); !slices.Equal(removed, []string{all[0].Name, all[4].Name, all[5].Name}) {
		t.Errorf("it has removed %q", removed)
	}
	s.wantFiles([]Info{all[1], all[2], all[3], all[6], all[7]})
	s.prune(all[7], 0)
	s.wantFiles([]Info{all[1], all[2], all[7]})
}

func TestARolloutsBackupsPushOutNoOthers(t *testing.T) {
	s := newShelf(t)
	var all []Info
	for hour, reason := range []string{"", "", "", "voters", "voters", "voters"} {
		all = append(all, s.take(hour, reason))
	}
	s.prune(all[5], 2)
	s.wantFiles([]Info{all[1], all[2], all[4], all[5]})
}

func TestPruneCountsOnlyGoodOnes(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	oldBad, good, bad, latest := s.take(0, "upgrade"), s.take(1, ""), s.take(2, ""), s.take(3, "")
	s.put(oldBad.File, nil)
	s.put(bad.File, nil)
	if _, err := s.Prune(t.Context(), bad.Name, 1); err == nil {
		t.Error("it counts back from a damaged backup")
	}
	s.wantFiles([]Info{oldBad, good, bad, latest})
	s.prune(latest, 2)
	s.wantFiles([]Info{good, bad, latest})
}

func TestPruneAfterTheClockJumped(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	ahead := []Info{s.take(9000, ""), s.take(9001, "")}
	_, second, third := s.take(0, ""), s.take(1, ""), s.take(2, "")
	s.prune(third, 2)
	s.wantFiles(append(ahead, second, third))
}

// After the loss of a site, the backups of a new and empty cluster must not push out all of the real one's.
func TestPruneKeepsAnEarlierCluster(t *testing.T) {
	s := newShelf(t)
	_, last := s.take(0, ""), s.take(1, "")
	s.keys = newKeys(t)
	_, latest := s.take(2, ""), s.take(3, "")
	s.prune(latest, 1)
	s.wantFiles([]Info{last, latest})
}

func TestPruneLeavesWhatIsNotOurs(t *testing.T) {
	s := newShelf(t)
	neighbour := s.with(func(o *Options) { o.Keyring.Cluster = "shop-2" })
	theirs := neighbour.take(0, "")
	newer, unreadable, otherFleet, keyless := s.take(1, ""), s.take(2, ""), s.take(3, ""), s.with(plainEtcd).take(4, "")
	s.edit(newer.Name, func(m *manifest) { m.Format++ })
	s.put(unreadable.Name+manifestSuffix, []byte("{"))
	s.edit(otherFleet.Name, func(m *manifest) { m.Fleet = "other" })
	foreign := []string{"notes.txt", "shop-20200101-000000.db", "shop-20200101-000000.db.gz.age", ".notes.txt." + strings.Repeat("A", 26) + ".part", theirs.File, theirs.Name + manifestSuffix}
	for _, file := range foreign {
		s.put(file, neighbour.get(theirs.Name+manifestSuffix))
	}
	s.age(append(foreign, newer.File, unreadable.File, otherFleet.File, keyless.File)...)
	latest := s.take(999, "")
	s.prune(latest, 1)
	s.wantFiles([]Info{newer, unreadable, otherFleet, keyless, latest}, foreign...)
	neighbour.wantFiles([]Info{theirs})
}

func TestPruneLeavesASnapshotThatAnotherNames(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	old, latest := s.take(0, ""), s.take(1, "")
	s.edit(old.Name, func(m *manifest) { m.File = latest.File })
	s.prune(latest, 1)
	check(t, s.verify(latest.Name))
}

func TestPruneSweeps(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	kept, latest := s.take(0, ""), s.take(100, "")
	s.age(kept.File)
	// A snapshot without a manifest, and the temporary files of both.
	leave := func(hour int, aged bool) []string {
		name, part := schema.BackupName("shop", noon.Add(time.Duration(hour)*time.Hour)), "."+strings.Repeat("A", 26)+".part"
		files := []string{newSnapshotFile(name), "." + newSnapshotFile(name) + part, "." + name + manifestSuffix + part}
		for _, file := range files {
			if s.put(file, nil); aged {
				s.age(file)
			}
		}
		return files
	}
	leave(1, true)
	running := slices.Concat(leave(2, false), leave(99, true))
	s.prune(latest, 2)
	s.wantFiles([]Info{kept, latest}, running...)
}

func TestPruneWithALockedBackup(t *testing.T) {
	s := newShelf(t).with(plainEtcd)
	locked, old, latest := s.take(0, ""), s.take(1, ""), s.take(2, "")
	s.store = quirky{Store: s.store, beforeDelete: func(name string) error {
		if name == locked.Name+manifestSuffix {
			return errors.New("locked")
		}
		return nil
	}}
	removed, err := s.Prune(t.Context(), latest.Name, 1)
	if wantKind(t, err, ErrUnreachable); !slices.Equal(removed, []string{old.Name}) {
		t.Errorf("it has removed %q", removed)
	}
	s.wantFiles([]Info{locked, latest})
}
