package clusterkeys

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
)

// kubeadm passes the PKI from node to node in a Secret. Each file is encrypted with AES-GCM, behind its nonce.

// files gives each file by its name in that Secret.
func (p *PKI) files() map[string]*string {
	return map[string]*string{
		"ca.crt": &p.CA.Public, "ca.key": &p.CA.Private,
		"front-proxy-ca.crt": &p.FrontProxyCA.Public, "front-proxy-ca.key": &p.FrontProxyCA.Private,
		"etcd-ca.crt": &p.EtcdCA.Public, "etcd-ca.key": &p.EtcdCA.Private,
		"sa.pub": &p.ServiceAccount.Public, "sa.key": &p.ServiceAccount.Private,
	}
}

// Encrypt returns the data of that Secret, for the node that has a certificate key.
func (p *PKI) Encrypt(certificateKey []byte) (map[string][]byte, error) {
	lock, err := newLock(certificateKey)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for name, file := range p.files() {
		data[name] = lock.Seal(nil, nil, []byte(*file), nil)
	}
	return data, nil
}

// DecryptPKI reads the data of that Secret. It succeeds only if the node with that key has written it.
func DecryptPKI(data map[string][]byte, certificateKey []byte) (*PKI, error) {
	lock, err := newLock(certificateKey)
	if err != nil {
		return nil, err
	}
	p := new(PKI)
	for name, file := range p.files() {
		plain, err := lock.Open(nil, nil, data[name], nil)
		if err != nil {
			return nil, errors.New("its files are not all there, or were encrypted by another node")
		}
		*file = string(plain)
	}
	for _, ca := range []Pair{p.CA, p.FrontProxyCA, p.EtcdCA} {
		if _, err := ca.TLS(); err != nil {
			return nil, fmt.Errorf("a CA in it cannot be used: %w", err)
		}
	}
	return p, nil
}

func newLock(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
