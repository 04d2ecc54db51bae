package clusterkeys

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/secrets"
)

// A fixture is keys as they lie on people's sites, and what their nodes have been given. It never changes.
type fixture struct {
	// Writer and Reader are age keys that were made for it.
	Writer, Reader                string
	Sealed                        string
	Token, CertificateKey, CAHash string
}

func readFixture(tb testing.TB) (f fixture) {
	tb.Helper()
	if err := json.Unmarshal(must(os.ReadFile("testdata/format1.json")), &f); err != nil {
		tb.Fatal(err)
	}
	return f
}

func TestFormat1(t *testing.T) {
	f := readFixture(t)
	writer, reader := ring(t, operator{secret: f.Writer}), ring(t, operator{secret: f.Reader})
	reader.Recipients = writer.AgeKey.Recipients()
	for _, r := range []Keyring{writer, reader} {
		for _, sealed := range []string{f.Sealed, strings.ReplaceAll(f.Sealed, "\n", "\r\n"), "\ufeff" + f.Sealed + "\n"} {
			e, err := r.Open(sealed)
			if err != nil {
				t.Fatalf("the keys %v", err)
			}
			keys := e.Keys
			if keys.Token(keys.First).Bearer() != f.Token || hex.EncodeToString(keys.CertificateKey(keys.First)) != f.CertificateKey {
				t.Error("a VM that waits would be let in with other secrets than it has")
			}
			if hash := must(keys.PKI.CAHash()); hash != f.CAHash {
				t.Errorf("the CA's hash is %s", hash)
			}
			if writer.Outdated(e) {
				t.Error("an upgrade seals the keys again")
			}
		}
	}
}

// FuzzOpen also seals its input, as anyone can who knows the public key.
func FuzzOpen(f *testing.F) {
	stored := readFixture(f)
	r := ring(f, operator{secret: stored.Reader})
	r.Recipients = ring(f, operator{secret: stored.Writer}).AgeKey.Recipients()
	genuine := must(r.Open(stored.Sealed))
	f.Add([]byte(stored.Sealed))
	f.Add(must(json.Marshal(genuine)))
	f.Add([]byte(`{"keys": {"seed": "x", "pki": null}, "vouchers": [{"from": "` + r.Recipients[0] + `", "to": "1"}, null]}`))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, sealed := range [][]byte{data, must(secrets.Encrypt(data, r.AgeKey.Recipients()))} {
			if e, err := r.Open(string(sealed)); err == nil && (!reflect.DeepEqual(e.Keys, genuine.Keys) || !reflect.DeepEqual(e.Recipients, genuine.Recipients)) {
				t.Error("keys open that nobody has vouched for")
			}
		}
	})
}
