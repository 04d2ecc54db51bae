package installertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"time"
)

const (
	oneDay   = 24 * time.Hour
	tenYears = 10 * 365 * oneDay
)

// A keyPair is a certificate and its key, as PEM.
type keyPair struct{ Cert, Key []byte }

func newSigner(name string, life time.Duration) keyPair {
	return keyPair{}.sign(life, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, OrganizationalUnit: []string{"openshift"}}, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// issueServer appends the signer's certificate, as the installer does.
func (signer keyPair) issueServer(life time.Duration, name string) keyPair {
	pair := signer.sign(life, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "system:kube-apiserver", Organization: []string{"kube-master"}},
		DNSNames: []string{name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	pair.Cert = slices.Concat(pair.Cert, signer.Cert)
	return pair
}

func (signer keyPair) issueAdmin() keyPair {
	return signer.sign(tenYears, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// sign makes a new key and its certificate, which the empty signer has sign itself.
func (signer keyPair) sign(life time.Duration, template *x509.Certificate) keyPair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	parent := tls.Certificate{Leaf: template, PrivateKey: key}
	if signer.Cert != nil {
		parent = must(tls.X509KeyPair(signer.Cert, signer.Key))
	}
	template.NotBefore = time.Now()
	template.NotAfter = template.NotBefore.Add(life)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	template.BasicConstraintsValid = true
	return keyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))}),
	}
}

// newPassword has the form of kubeadmin's: four groups of five characters.
func newPassword() string {
	text := rand.Text()
	return strings.Join([]string{text[:5], strings.ToLower(text[5:10]), text[10:15], strings.ToLower(text[15:20])}, "-")
}
