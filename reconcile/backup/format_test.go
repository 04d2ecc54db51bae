package backup

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"reflect"
	"testing"

	"filippo.io/age"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/secrets"
)

// testdata/format1 has backups as they lie in people's buckets, and an age key that was made for them. It never changes.
const (
	format1Key  = "testdata/format1/key"
	format1Name = "shop-20260301-120000"
)

func format1(t testing.TB, cluster string) shelf {
	return shelf{t: t, root: must(os.Getwd()) + "/testdata/format1"}.with(func(o *Options) {
		o.Keyring, o.PlainEtcd = clusterkeys.Keyring{AgeKey: must(secrets.ReadKey(format1Key)), Fleet: "acme", Cluster: cluster}, cluster == "plain"
	})
}

func TestFormat1(t *testing.T) {
	// A record holds the digest while a restore is under way.
	for cluster, digest := range map[string]string{
		"shop":  "7de966d1ed0daf5faf4413a362a82de615c2ac9bf725c448b57ba4a291757f1f",
		"plain": "9d930e1c43d9e3af76a9936e0b166860fa448203d378bc06112bb7af7895c2c2",
	} {
		s := format1(t, cluster)
		entries := must(s.List(t.Context()))
		if len(entries) != 1 || !entries[0].Good() || !entries[0].Taken.Equal(noon) || entries[0].Reason != "upgrade" {
			t.Fatalf("%s lists %+v", cluster, entries)
		}
		b := must(s.Describe(t.Context(), entries[0].Name))
		check(t, s.Verify(t.Context(), b))
		if b.Digest != digest {
			t.Errorf("%s has the digest %s", cluster, b.Digest)
		}
		if cluster == "shop" && (!reflect.DeepEqual(b.Record, someRecord) || must(b.Keys.PKI.CAHash()) != b.CAHash) {
			t.Errorf("it has the record %+v, or other keys", b.Record)
		}
	}
}

// This is what age -d | gunzip does.
func TestSnapshotOpensWithoutPlanctl(t *testing.T) {
	s := newShelf(t).with(func(o *Options) { o.Keyring.AgeKey = must(secrets.ReadKey(format1Key)) })
	identities := must(age.ParseIdentities(bytes.NewReader(must(os.ReadFile(format1Key)))))
	packed := must(age.Decrypt(bytes.NewReader(s.get(s.take(0, "").File)), identities...))
	if !bytes.Equal(must(io.ReadAll(must(gzip.NewReader(packed)))), etcdSnapshot(512)) {
		t.Error("it is not etcd's snapshot")
	}
}
