package clusterkeys

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/secrets"
)

// An operator has one age key.
type operator struct{ secret, public string }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newOperator() operator {
	identity := must(age.GenerateX25519Identity())
	return operator{identity.String(), identity.Recipient().String()}
}

func newPostQuantumOperator() operator {
	identity := must(age.GenerateHybridIdentity())
	return operator{identity.String(), identity.Recipient().String()}
}

// ring returns the keyring of a key file, under plans that list no recipients.
func ring(tb testing.TB, file ...operator) Keyring {
	tb.Helper()
	name, text := filepath.Join(tb.TempDir(), "key"), ""
	for _, o := range file {
		text += o.secret + "\n"
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return Keyring{AgeKey: must(secrets.ReadKey(name)), Fleet: "acme", Cluster: "shop"}
}

func (r Keyring) listing(listed ...operator) Keyring {
	r.Recipients = nil
	for _, o := range listed {
		r.Recipients = append(r.Recipients, o.public)
	}
	slices.Sort(r.Recipients)
	return r
}

func newKeys(tb testing.TB) Keys {
	tb.Helper()
	pair := func() Pair {
		authority := kubetest.NewAuthority(tb)
		return Pair{string(authority.Cert), string(authority.Key)}
	}
	keys := New()
	keys.First, keys.PKI = VM{"shop-ctlplane-0", "n1"}, &PKI{pair(), pair(), pair(), pair()}
	return keys
}

// A site holds one cluster's sealed keys.
type site struct {
	*testing.T
	keys   Keys
	sealed string
}

func newSite(t *testing.T, r Keyring) *site {
	t.Helper()
	keys := newKeys(t)
	return &site{t, keys, must(r.Seal(keys, nil))}
}

func (s *site) open(r Keyring) *Envelope {
	s.Helper()
	e, err := r.Open(s.sealed)
	if err != nil || !reflect.DeepEqual(e.Keys, s.keys) {
		s.Fatalf("the keys do not open to what was sealed: %v", err)
	}
	return e
}

func (s *site) refuses(r Keyring, want error) {
	s.Helper()
	if e, err := r.Open(s.sealed); e != nil || !errors.Is(err, want) {
		s.Errorf("got %v, want: %v", err, want)
	}
}

// sync seals the keys again if that is due, and reports whether it was.
func (s *site) sync(r Keyring) bool {
	s.Helper()
	e := s.open(r)
	if r.Outdated(e) {
		s.sealed = must(r.Seal(s.keys, e))
	}
	return r.Outdated(e)
}

func encrypt(e *Envelope, to operator) string {
	return string(must(secrets.Encrypt(must(json.Marshal(e)), []string{to.public})))
}

func TestKeysOpenOnlyForTheirKeyAndCluster(t *testing.T) {
	owner := ring(t, newOperator())
	s := newSite(t, owner)
	if s.sync(owner) {
		t.Error("new keys are outdated")
	}
	s.refuses(ring(t, newOperator()), ErrOtherKey)
	for _, names := range [][2]string{{"acme", "edge"}, {"other", "shop"}, {"acmes", "hop"}} {
		s.refuses(Keyring{AgeKey: owner.AgeKey, Fleet: names[0], Cluster: names[1]}, ErrForged)
	}
	s.sealed = s.sealed[:len(s.sealed)/2]
	s.refuses(owner, ErrOtherKey)
}

func TestAStrangerCannotSealKeysThatOpen(t *testing.T) {
	owner, colleague, stranger := newOperator(), newOperator(), newOperator()
	forger := ring(t, stranger).listing(owner, colleague, stranger)
	s := newSite(t, forger)
	signed, claimed := s.open(forger), s.open(forger)
	claimed.Vouchers = nil
	for _, from := range []operator{owner, colleague} {
		// These are all the secrets that the stranger can work out.
		for _, secret := range [][]byte{nil, []byte(owner.public), must(forger.AgeKey.SharedSecret(stranger.public, owner.public))} {
			v := voucher{From: from.public, To: owner.public}
			v.MAC = forger.sign(secret, claimed, v)
			claimed.Vouchers = append(claimed.Vouchers, v)
		}
	}
	for name, e := range map[string]*Envelope{"no voucher": {Keys: s.keys}, "the stranger's vouchers": signed, "vouchers in others' names": claimed} {
		t.Run(name, func(t *testing.T) {
			forged := &site{T: t, sealed: encrypt(e, owner)}
			forged.refuses(ring(t, owner), ErrForged)
			forged.refuses(ring(t, owner).listing(owner, colleague), ErrForged)
		})
	}
}

// A recipient that is removed has seen the others' vouchers.
func TestAVoucherCoversKeysAndRecipients(t *testing.T) {
	owner := newOperator()
	r := ring(t, owner)
	s := newSite(t, r)
	for name, change := range map[string]func(*Envelope){
		"seed":       func(e *Envelope) { e.Keys.Seed = New().Seed },
		"CA":         func(e *Envelope) { e.Keys.PKI.CA = e.Keys.PKI.EtcdCA },
		"first VM":   func(e *Envelope) { e.Keys.First.Nonce = "n2" },
		"recipients": func(e *Envelope) { e.Recipients = append(e.Recipients, newOperator().public) },
	} {
		e := s.open(r)
		change(e)
		t.Run(name, func(t *testing.T) { (&site{T: t, sealed: encrypt(e, owner)}).refuses(r, ErrForged) })
	}
}

func TestEachRecipientSealsAgainOnlyOnce(t *testing.T) {
	var team []operator
	for range 4 {
		team = append(team, newOperator())
	}
	s := newSite(t, ring(t, team[0]).listing(team...))
	for round := range 2 {
		for i, o := range team {
			if got, want := s.sync(ring(t, o).listing(team...)), round == 0 && i > 0; got != want {
				t.Errorf("round %d, operator %d: sealing again is %v", round, i, got)
			}
		}
	}
	if n := len(s.open(ring(t, team[0])).Vouchers); n > 2*len(team) {
		t.Errorf("%d vouchers have piled up", n)
	}
}

func TestAddingAndRemovingARecipient(t *testing.T) {
	first, second := newOperator(), newOperator()
	a, b := ring(t, first), ring(t, second)
	s := newSite(t, a)
	s.refuses(b.listing(first, second), ErrOtherKey)
	s.sync(a.listing(first, second))
	s.refuses(b.listing(second), ErrForged) // Only the first has vouched so far.
	s.sync(b.listing(first, second))

	if s.sync(a) || s.sync(b) {
		t.Error("without a list, an operator changes whom the keys are for")
	}
	s.sync(b.listing(second))
	s.refuses(a.listing(first, second), ErrOtherKey)
	s.open(b)
}

func TestChangingTheKey(t *testing.T) {
	old, next := newOperator(), newOperator()
	s := newSite(t, ring(t, old))
	s.sync(ring(t, old, next).listing(next))
	if s.sync(ring(t, next).listing(next)) {
		t.Error("the new key has to seal again")
	}
	s.refuses(ring(t, old), ErrOtherKey)
}

func TestASecondKeyInTheFileIsAddedWithoutAList(t *testing.T) {
	for _, generate := range []func() operator{newOperator, newPostQuantumOperator} {
		old, next := generate(), generate()
		s := newSite(t, ring(t, old))
		if !s.sync(ring(t, old, next)) || s.sync(ring(t, next)) || s.sync(ring(t, old)) {
			t.Errorf("%.8s: the keys are not sealed again exactly once", old.public)
		}
		s.refuses(ring(t, generate()), ErrOtherKey)
	}
}

func TestChangingFromAPostQuantumKey(t *testing.T) {
	old, next := newPostQuantumOperator(), newOperator()
	s := newSite(t, ring(t, old))
	s.sync(ring(t, old, next).listing(next))
	s.open(ring(t, next))
}

func TestCheckSaysWhyNothingCanBeSealed(t *testing.T) {
	classic, quantum, other := newOperator(), newPostQuantumOperator(), newOperator()
	for want, r := range map[string]Keyring{
		fmt.Sprintf("add %q", classic.public): ring(t, quantum, classic).listing(other),
		"fleet.recipients takes none such":    ring(t, quantum).listing(other),
		"keep one kind":                       ring(t, quantum, classic),
	} {
		_, sealErr := r.Seal(New(), nil)
		if err := r.Check(); err == nil || sealErr == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want: %s", err, sealErr, want)
		}
	}
}
