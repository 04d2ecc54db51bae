// Package clusterkeys holds the secrets that define a cluster which planctl installs, and what is
// derived from them. OpenShift's are the assets that its installer has made.
//
// For kubeadm, planctl begins with a seed alone, from which each VM's token comes. The first ctlplane makes
// the certificate authorities, and planctl then collects them. So no boot data has to hold a CA's key.
package clusterkeys

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
)

// Keys are one cluster's. Their JSON is a stored format, and they print as nothing.
type Keys struct {
	Seed string `json:"seed"`
	// First is the VM that has made PKI, which is nil until then.
	First VM   `json:"first,omitzero"`
	PKI   *PKI `json:"pki,omitempty"`
	// Assets are set for OpenShift, and then nothing else is.
	Assets *Assets `json:"assets,omitempty"`
}

// A VM is told from any other of its node's name by the nonce in its mark.
type VM struct {
	Node  string `json:"node"`
	Nonce string `json:"nonce"`
}

// New returns keys that have only a seed.
func New() Keys { return Keys{Seed: rand.Text() + rand.Text()} }

func (Keys) String() string { return "a cluster's keys" }

// A Token is one of Kubernetes' bootstrap tokens. Its ID is public.
type Token struct{ ID, Secret string }

// Bearer returns the token as kubeadm and the API take it.
func (t Token) Bearer() string { return t.ID + "." + t.Secret }

func (t Token) String() string { return "token " + t.ID }

// Token returns the one with which a VM joins.
func (k Keys) Token(vm VM) Token {
	const alphabet, idLength, secretLength = "0123456789abcdefghijklmnopqrstuvwxyz", 6, 16
	text := k.derive("token", vm)[:idLength+secretLength]
	for i, b := range text {
		text[i] = alphabet[int(b)%len(alphabet)]
	}
	return Token{string(text[:idLength]), string(text[idLength:])}
}

// CertificateKey returns the key of the Secret through which a VM gives or gets the PKI.
func (k Keys) CertificateKey(vm VM) []byte { return k.derive("certificate key", vm) }

// HandoverKeys returns the SSH keys of a VM that waits for a backup, and of planctl towards it.
func (k Keys) HandoverKeys(vm VM) (host, client ed25519.PrivateKey) {
	return ed25519.NewKeyFromSeed(k.derive("handover host", vm)), ed25519.NewKeyFromSeed(k.derive("handover client", vm))
}

func (k Keys) derive(purpose string, vm VM) []byte {
	return mac([]byte(k.Seed), purpose, vm.Node, vm.Nonce)
}

func mac(key []byte, parts ...string) []byte {
	h := hmac.New(sha256.New, key)
	fmt.Fprintf(h, "%q", parts)
	return h.Sum(nil)
}
