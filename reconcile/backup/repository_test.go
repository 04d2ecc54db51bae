package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var (
	noon       = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	vip        = netip.MustParseAddrPort("192.0.2.10:6443")
	someRecord = Record{
		API:       providers.API{Internal: vip, Public: vip},
		Settings:  providers.Settings{{Field: schema.SettingVersion, Value: "1.34.3"}},
		Addresses: providers.KnownAddresses{{Name: "api", IPs: []netip.Addr{vip.Addr()}}},
	}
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

// wantKind fails unless an error is of one kind, and of no other.
func wantKind(t testing.TB, err, want error) {
	t.Helper()
	for _, kind := range []error{ErrMissing, ErrDamaged, ErrOtherCluster, ErrOtherKey, ErrNewerFormat, ErrUnreachable} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("the error is %v, and should be of the kind %q", err, want)
		}
	}
}

// etcdSnapshot returns so many bytes that do not compress, and their hash.
func etcdSnapshot(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(data))
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func newAgeKey(t testing.TB) *secrets.Key {
	name := filepath.Join(t.TempDir(), "key")
	must(secrets.Generate(name))
	return must(secrets.ReadKey(name))
}

func newKeys(t testing.TB) *clusterkeys.Envelope {
	ca, keys := kubetest.NewAuthority(t), clusterkeys.New()
	keys.PKI = &clusterkeys.PKI{CA: clusterkeys.Pair{Public: string(ca.Cert), Private: string(ca.Key)}}
	return &clusterkeys.Envelope{Keys: keys}
}

// A shelf is a cluster's repository in a folder, which a test can reach into.
type shelf struct {
	*Repository
	t    testing.TB
	root string
	opts Options
	keys *clusterkeys.Envelope
}

// newShelf returns that of the kubeadm cluster shop.
func newShelf(t testing.TB) shelf {
	s := shelf{t: t, root: t.TempDir(), keys: newKeys(t)}
	return s.with(func(o *Options) {
		o.Keyring = clusterkeys.Keyring{AgeKey: newAgeKey(t), Fleet: "acme", Cluster: "shop"}
	})
}

// with opens the same place with other options.
func (s shelf) with(change func(*Options)) shelf {
	change(&s.opts)
	if s.opts.AllowedFolders = []string{s.root}; s.opts.PlainEtcd {
		s.keys = nil
	}
	s.Repository = must(Open(&schema.Backup{To: s.root, Folder: s.root}, s.opts))
	return s
}

func plainEtcd(o *Options) { o.PlainEtcd = true }

func (s shelf) path(file string) string {
	return filepath.Join(s.root, s.opts.Keyring.Fleet, s.opts.Keyring.Cluster, file)
}

func (s shelf) draft(taken time.Time, reason string) Draft {
	return Draft{Taken: taken, Reason: reason, KubernetesVersion: "1.34.3", Keys: s.keys, Record: someRecord}
}

// take writes a small backup so many hours after noon.
func (s shelf) take(hours int, reason string) Info {
	s.t.Helper()
	info, err := s.Write(s.t.Context(), s.draft(noon.Add(time.Duration(hours)*time.Hour), reason), bytes.NewReader(etcdSnapshot(512)))
	check(s.t, err)
	return info
}

func (s shelf) get(file string) []byte { return must(os.ReadFile(s.path(file))) }

func (s shelf) put(file string, content []byte) {
	check(s.t, os.WriteFile(s.path(file), content, 0o600))
}

func (s shelf) manifest(name string) (m manifest) {
	check(s.t, json.Unmarshal(s.get(name+manifestSuffix), &m))
	return m
}

func (s shelf) edit(name string, change func(*manifest)) {
	m := s.manifest(name)
	change(&m)
	s.put(name+manifestSuffix, must(json.Marshal(m)))
}

// verify describes a backup, and reads all of it.
func (s shelf) verify(name string) error {
	b, err := s.Describe(s.t.Context(), name)
	if err != nil {
		return err
	}
	return s.Verify(s.t.Context(), b)
}

// wantFiles fails unless the folder has just these backups, and these other files.
func (s shelf) wantFiles(backups []Info, want ...string) {
	s.t.Helper()
	for _, info := range backups {
		want = append(want, info.Name+manifestSuffix, info.File)
	}
	var files []string
	entries, _ := os.ReadDir(s.path("")) // There may be no folder yet.
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	if slices.Sort(want); !slices.Equal(files, want) {
		s.t.Fatalf("the folder has\n%q, and should have\n%q", files, want)
	}
}

func TestOpen(t *testing.T) {
	_, err := Open(&schema.Backup{Folder: "/srv"}, Options{AllowedFolders: []string{"/srv/acme/shop"}, Keyring: newShelf(t).keyring})
	if !errors.Is(err, ErrNotAllowed) {
		t.Errorf("a folder above the allowed one gives %v", err)
	}
	sealed := &schema.File{Name: "secret:s3", Unavailable: "secret:s3 is sealed"}
	_, err = Open(&schema.Backup{Bucket: &schema.Bucket{Name: "backups", Endpoint: "http://127.0.0.1:1", Credentials: sealed}}, Options{Getenv: func(string) string { return "x" }})
	if wantKind(t, err, ErrUnreachable); err.Error() != sealed.Unavailable {
		t.Errorf("credentials that cannot be read give %v", err)
	}
}

func TestStoreOutOfReach(t *testing.T) {
	s := newShelf(t)
	info := s.take(0, "")
	b := must(s.Describe(t.Context(), info.Name))
	check(t, os.RemoveAll(s.root))
	_, listErr := s.List(t.Context())
	_, pruneErr := s.Prune(t.Context(), info.Name, 1)
	_, writeErr := s.Write(t.Context(), s.draft(noon, ""), bytes.NewReader(etcdSnapshot(512)))
	for _, err := range []error{listErr, pruneErr, writeErr, s.verify(info.Name), s.Verify(t.Context(), b)} {
		wantKind(t, err, ErrUnreachable)
	}
}
