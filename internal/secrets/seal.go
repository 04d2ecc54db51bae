package secrets

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// A Sealer encrypts files.
type Sealer struct {
	// key is nil where only recipients were given.
	key        *Key
	recipients []age.Recipient
	// keepEqual leaves a sealed file alone that holds the same already.
	keepEqual bool
}

// NewSealer returns a sealer for the owner of a key file, if one is named, and for each
// recipient: a public key, or a file of them.
func NewSealer(keyFile string, recipients []string) (*Sealer, error) {
	s := &Sealer{keepEqual: len(recipients) == 0}
	if keyFile != "" {
		var err error
		s.key, err = ReadKey(keyFile)
		if err != nil {
			return nil, err
		}
		for _, identity := range s.key.identities {
			s.recipients = append(s.recipients, recipientOf(identity))
		}
	}
	for i, text := range recipients {
		list, err := os.ReadFile(text)
		if err != nil {
			list = []byte(strings.TrimSpace(text))
		}
		more, err := age.ParseRecipients(withoutBOM(list))
		if err != nil {
			// The text is not repeated, as it may be a secret key.
			return nil, fmt.Errorf("recipient %d is not a public key that starts with age1, nor a file of them; planctl keygen prints one, and notes it in the key file", i+1)
		}
		s.recipients = append(s.recipients, more...)
	}
	if len(s.recipients) == 0 {
		return nil, errors.New("say who may decrypt the files, with --to or --age-key; planctl keygen makes a key")
	}
	return s, nil
}

// recipientOf knows the two kinds that age.ParseIdentities returns.
func recipientOf(identity age.Identity) age.Recipient {
	if hybrid, ok := identity.(*age.HybridIdentity); ok {
		return hybrid.Recipient()
	}
	return identity.(*age.X25519Identity).Recipient()
}

// isOwnKey reports whether a file holds a key for which it would be sealed, and so be locked in.
func (s *Sealer) isOwnKey(plain []byte) bool {
	identities, _ := age.ParseIdentities(withoutBOM(plain)) // Most files are no key.
	return slices.ContainsFunc(identities, func(identity age.Identity) bool {
		return slices.ContainsFunc(s.recipients, func(r age.Recipient) bool { return fmt.Sprint(r) == fmt.Sprint(recipientOf(identity)) })
	})
}

// holds reports whether each key of the key file opens a sealed file to this content. A file
// that only the old key opens would be lost when that key is dropped.
func (s *Sealer) holds(sealed, plain []byte) bool {
	return !slices.ContainsFunc(s.key.identities, func(identity age.Identity) bool {
		held, err := (&Key{identities: []age.Identity{identity}}).Decrypt(sealed)
		return err != nil || !bytes.Equal(held, plain)
	})
}

// encrypt writes armor, which survives Git's conversion of line ends.
func (s *Sealer) encrypt(plain []byte) ([]byte, error) {
	var sealed bytes.Buffer
	armored := armor.NewWriter(&sealed)
	out, err := age.Encrypt(armored, s.recipients...)
	if err != nil {
		return nil, err
	}
	_, err = out.Write(plain)
	err = cmp.Or(err, out.Close(), armored.Close())
	return sealed.Bytes(), err
}

// A Job is one file to seal.
type Job struct {
	From, To string
	// replace lets To be lost, whatever it holds.
	replace bool
}

// Jobs lists the files at or below the paths that are not sealed yet. Each goes beside itself,
// or into a folder if one is named. Only with replace may a job overwrite other content. Jobs
// finds every refusal first, so that a folder is never left half old and half new.
func (s *Sealer) Jobs(paths []string, into string, replace bool) ([]Job, error) {
	var jobs []Job
	var refusals []error
	for _, path := range paths {
		more, err := s.jobsOf(path, into)
		if err != nil {
			return nil, err
		}
		for _, job := range more {
			job.replace = replace
			i := slices.IndexFunc(jobs, func(other Job) bool { return other.To == job.To })
			if i < 0 {
				jobs = append(jobs, job)
				refusals = append(refusals, s.check(job))
			} else if jobs[i] != job {
				return nil, fmt.Errorf("%s and %s would both become %s; seal them into different folders", jobs[i].From, job.From, job.To)
			}
		}
	}
	return jobs, errors.Join(refusals...)
}

// jobsOf lists the jobs of one file or folder.
func (s *Sealer) jobsOf(name, into string) ([]Job, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	root, start := name, "."
	if !info.IsDir() {
		root, start = filepath.Dir(name), filepath.Base(name)
	}
	var jobs []Job
	err = fs.WalkDir(os.DirFS(root), start, func(inside string, entry fs.DirEntry, err error) error {
		from := filepath.Join(root, inside)
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" || filepath.Ext(inside) == ".cue":
			return fmt.Errorf("%s must stay readable; name the secret files, or a folder that holds only those", from)
		case entry.IsDir() || strings.HasSuffix(inside, Suffix) || strings.HasPrefix(entry.Name(), ".git"):
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link or a device; name the file itself", from)
		}
		plain, err := os.ReadFile(from)
		if err == nil && s.isOwnKey(plain) {
			return fmt.Errorf("%s is the age key itself; keep it elsewhere", from)
		}
		jobs = append(jobs, Job{From: from, To: filepath.Join(cmp.Or(into, root), inside+Suffix)})
		return err
	})
	if err == nil && len(jobs) == 0 {
		err = fmt.Errorf("%s has nothing that is not sealed already", name)
	}
	return jobs, err
}

// check refuses a job that would lose what its encrypted file holds, or may hold.
func (s *Sealer) check(job Job) error {
	plain, err := os.ReadFile(job.From)
	if err == nil {
		_, err = s.replaceable(job, plain)
	}
	return err
}

// replaceable returns the encrypted file that a job would replace, or nil if there is none.
func (s *Sealer) replaceable(job Job, plain []byte) ([]byte, error) {
	old, err := os.ReadFile(job.To)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil || job.replace:
		return old, err
	case s.key == nil:
		return nil, fmt.Errorf("%s exists, and may hold other content; compare it with --age-key, or replace it with --force", job.To)
	}
	held, err := s.key.Decrypt(old)
	if err != nil {
		return nil, fmt.Errorf("%s exists, and this key does not open it; add its key to the key file, or replace it with --force", job.To)
	}
	if !bytes.Equal(held, plain) {
		return nil, fmt.Errorf("%s holds other content than %s; seal into another folder, or replace it with --force", job.To, job.From)
	}
	return old, nil
}

// Seal writes a job's encrypted file, unless check refuses it. It reports false if that held
// the same already: each encryption differs, and would show in Git as a change.
func (s *Sealer) Seal(job Job) (written bool, err error) {
	plain, err := os.ReadFile(job.From)
	if err != nil {
		return false, err
	}
	old, err := s.replaceable(job, plain)
	if err != nil || s.keepEqual && s.holds(old, plain) {
		return false, err
	}
	sealed, err := s.encrypt(plain)
	if err != nil {
		return false, fmt.Errorf("encrypting %s: %w", job.From, err)
	}
	if err := os.MkdirAll(filepath.Dir(job.To), 0o755); err != nil {
		return false, err
	}
	if old == nil {
		return true, Create(job.To, sealed, 0o644)
	}
	temporary := filepath.Join(filepath.Dir(job.To), "."+rand.Text()+Suffix)
	defer os.Remove(temporary)
	if err := Create(temporary, sealed, 0o644); err != nil {
		return false, err
	}
	return true, os.Rename(temporary, job.To)
}
