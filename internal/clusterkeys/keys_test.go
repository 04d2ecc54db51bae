package clusterkeys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEachVMHasSecretsOfItsOwn(t *testing.T) {
	format := regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16} [0-9a-f]{64}$`)
	seen := map[string]bool{}
	for _, keys := range []Keys{{Seed: "one"}, {Seed: "another"}} {
		for _, vm := range []VM{{"w-1", "1"}, {"w-1", "2"}, {"w-2", "1"}, {"w-1", "11"}, {"w-11", "1"}} {
			token, key := keys.Token(vm), hex.EncodeToString(keys.CertificateKey(vm))
			if both := token.Bearer() + " " + key; !format.MatchString(both) {
				t.Errorf("kubeadm would refuse %s", both)
			}
			for _, part := range []string{token.ID, token.Secret, key} {
				if seen[part] {
					t.Errorf("%v shares %s with another VM", vm, part)
				}
				seen[part] = true
			}
		}
	}
	if a, b := New(), New(); a.Seed == b.Seed || len(a.Seed) < 52 {
		t.Errorf("two seeds are %s and %s", a.Seed, b.Seed)
	}
}

func TestSecretsPrintAsNothing(t *testing.T) {
	keys := newKeys(t)
	token := keys.Token(keys.First)
	for _, value := range []any{keys, &keys, keys.PKI, keys.PKI.CA, token, &Envelope{Keys: keys}} {
		text := fmt.Sprintf("%v %+[1]v %[1]s", value)
		if strings.Contains(text, keys.Seed) || strings.Contains(text, "PRIVATE") || strings.Contains(text, token.Secret) {
			t.Errorf("a %T prints a secret", value)
		}
	}
}

// kubeadm's side is in its packages phases/copycerts and util/crypto.
func TestTransferAsKubeadmDoes(t *testing.T) {
	keys := newKeys(t)
	p, key := keys.PKI, keys.CertificateKey(keys.First)
	disk := map[string]string{
		"ca.crt": p.CA.Public, "ca.key": p.CA.Private, "sa.pub": p.ServiceAccount.Public, "sa.key": p.ServiceAccount.Private,
		"front-proxy-ca.crt": p.FrontProxyCA.Public, "front-proxy-ca.key": p.FrontProxyCA.Private,
		"etcd-ca.crt": p.EtcdCA.Public, "etcd-ca.key": p.EtcdCA.Private,
	}
	gcm := must(cipher.NewGCM(must(aes.NewCipher(key))))
	upload := func(content string) []byte {
		nonce := []byte(rand.Text()[:gcm.NonceSize()])
		return slices.Concat(nonce, gcm.Seal(nil, nonce, []byte(content), nil))
	}

	uploaded, downloaded := map[string][]byte{}, map[string]string{}
	for name, data := range must(p.Encrypt(key)) {
		downloaded[name] = string(must(gcm.Open(nil, data[:gcm.NonceSize()], data[gcm.NonceSize():], nil)))
	}
	if !maps.Equal(downloaded, disk) {
		t.Errorf("a joining ctlplane gets other files: %v", slices.Sorted(maps.Keys(downloaded)))
	}
	for name, content := range disk {
		uploaded[name] = upload(content)
	}
	if got, err := DecryptPKI(uploaded, key); err != nil || *got != *p {
		t.Errorf("the first ctlplane's files are not read: %v", err)
	}

	if _, err := DecryptPKI(uploaded, keys.CertificateKey(VM{keys.First.Node, "successor"})); err == nil {
		t.Error("another VM's files are taken")
	}
	for what, caKey := range map[string][]byte{"left empty, as for an external CA": nil, "cut short": {1, 2}, "another CA's": upload(p.EtcdCA.Private)} {
		uploaded["ca.key"] = caKey
		if _, err := DecryptPKI(uploaded, key); err == nil {
			t.Errorf("a ca.key is taken that is %s", what)
		}
	}
}

func TestIssue(t *testing.T) {
	ca := newKeys(t).PKI.CA
	leaf := must(must(ca.Issue("dana", []string{"dev"}, time.Hour)).TLS()).Leaf
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Public))
	valid := func(after time.Duration, usage x509.ExtKeyUsage) bool {
		_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: time.Now().Add(after), KeyUsages: []x509.ExtKeyUsage{usage}})
		return err == nil
	}
	if leaf.Subject.String() != "CN=dana,O=dev" || leaf.IsCA || valid(0, x509.ExtKeyUsageServerAuth) {
		t.Errorf("the certificate of %s is not just that client's", leaf.Subject)
	}
	for after, want := range map[time.Duration]bool{-4 * time.Minute: true, 50 * time.Minute: true, 61 * time.Minute: false} {
		if valid(after, x509.ExtKeyUsageClientAuth) != want {
			t.Errorf("after %s, valid is not %v", after, want)
		}
	}
	if _, err := ca.Issue("dana", nil, 48*time.Hour); err == nil || !strings.Contains(err.Error(), "CA lasts only until") {
		t.Errorf("for longer than the CA lasts: %v", err)
	}
}
