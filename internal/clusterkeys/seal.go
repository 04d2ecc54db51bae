package clusterkeys

import (
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/planctl/planctl/internal/secrets"
)

// Whoever knows a public age key can seal anything for it. So beside the keys lie vouchers: each is
// a MAC that only the owners of two age keys can make. A reader believes the keys if they are vouched
// for by its own age key, or by one that the plans name.

// A Keyring seals and opens the keys of one cluster.
type Keyring struct {
	AgeKey         *secrets.Key
	Fleet, Cluster string
	// Recipients are those of the plans, sorted. Without any, the keys are sealed for AgeKey, and
	// for whomever they were sealed for before.
	Recipients []string
}

// An Envelope is what is sealed. Its JSON is a stored format.
type Envelope struct {
	Keys       Keys      `json:"keys"`
	Recipients []string  `json:"recipients"`
	Vouchers   []voucher `json:"vouchers"`
}

type voucher struct {
	From string `json:"from"`
	To   string `json:"to"`
	MAC  []byte `json:"mac"`
}

// The errors of Open. Each ends a sentence about the keys.
var (
	ErrOtherKey = errors.New("were sealed for another age key, or are damaged")
	ErrForged   = errors.New("were not sealed for this cluster by this age key, nor by one in fleet.recipients")
)

// Open returns what a sealed text holds, if it is authentic.
func (r Keyring) Open(sealed string) (*Envelope, error) {
	plain, err := r.AgeKey.Decrypt([]byte(sealed))
	if err != nil {
		return nil, ErrOtherKey
	}
	e := new(Envelope)
	if json.Unmarshal(plain, e) != nil {
		return nil, ErrForged
	}
	trusted := slices.Concat(r.AgeKey.Recipients(), r.Recipients)
	for _, v := range e.Vouchers {
		if !slices.Contains(trusted, v.From) {
			continue
		}
		if secret, err := r.AgeKey.SharedSecret(v.To, v.From); err == nil && hmac.Equal(v.MAC, r.sign(secret, e, v)) {
			return e, nil
		}
	}
	return nil, ErrForged
}

// sign covers the direction too, as both ends have the same secret.
func (r Keyring) sign(secret []byte, e *Envelope, v voucher) []byte {
	return mac(secret, "planctl cluster keys", r.Fleet, r.Cluster, v.From, v.To, e.content())
}

// content returns what is vouched for. A new field has to leave it as it is while that field is unset.
func (e *Envelope) content() string {
	text, _ := json.Marshal(Envelope{Keys: e.Keys, Recipients: e.Recipients}) // It has only strings.
	return string(text)
}

// Check says why the keyring could seal nothing that it would open again.
func (r Keyring) Check() error {
	all := r.AgeKey.Recipients()
	classic := slices.DeleteFunc(slices.Clone(all), secrets.PostQuantum)
	switch {
	case len(r.Recipients) == 0 && len(classic) > 0 && len(classic) < len(all):
		return errors.New("the key file has a post-quantum key and another, and age seals nothing for both: keep one kind")
	case len(r.own(r.recipients(nil))) > 0:
		return nil
	case len(classic) == 0:
		return errors.New("the age key is post-quantum, and fleet.recipients takes none such: remove that list, or use a key that is in it")
	}
	return fmt.Errorf("the age key is not among fleet.recipients: add %q, or use one that is", classic[0])
}

// Outdated reports whether an envelope is sealed for others than it should be, or lacks this key's
// own voucher. Without that it would open only for as long as the plans name its writer.
func (r Keyring) Outdated(e *Envelope) bool {
	vouches := func(own string) bool {
		return slices.ContainsFunc(e.Vouchers, func(v voucher) bool { return v.From == own && v.To == own })
	}
	return !slices.Equal(e.Recipients, r.recipients(e)) || slices.ContainsFunc(r.own(e.Recipients), func(own string) bool { return !vouches(own) })
}

// Seal returns keys as a sealed text. earlier is the envelope that this follows, or nil.
func (r Keyring) Seal(keys Keys, earlier *Envelope) (string, error) {
	if err := r.Check(); err != nil {
		return "", err
	}
	e := &Envelope{Keys: keys, Recipients: r.recipients(earlier)}
	own := r.own(e.Recipients)
	if earlier != nil && earlier.content() == e.content() {
		// The others keep their own vouchers, or they would seal again in turn. One for each pair would outgrow a site's object.
		e.Vouchers = slices.DeleteFunc(slices.Clone(earlier.Vouchers), func(v voucher) bool { return v.From != v.To || slices.Contains(own, v.From) })
	}
	for _, from := range own {
		for _, to := range e.Recipients {
			// A post-quantum key vouches only to itself.
			if secret, err := r.AgeKey.SharedSecret(from, to); err == nil {
				v := voucher{From: from, To: to}
				v.MAC = r.sign(secret, e, v)
				e.Vouchers = append(e.Vouchers, v)
			}
		}
	}
	plain, err := json.Marshal(e)
	if err != nil {
		return "", err
	}
	sealed, err := secrets.Encrypt(plain, e.Recipients)
	return string(sealed), err
}

func (r Keyring) recipients(earlier *Envelope) []string {
	if len(r.Recipients) > 0 {
		return r.Recipients
	}
	all := r.AgeKey.Recipients()
	if earlier != nil {
		all = append(all, earlier.Recipients...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// own returns those of the recipients that AgeKey has.
func (r Keyring) own(recipients []string) []string {
	return slices.DeleteFunc(r.AgeKey.Recipients(), func(own string) bool { return !slices.Contains(recipients, own) })
}
