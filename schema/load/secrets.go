package load

import (
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// Secrets is what the operator lets the plans use besides their repository. Plans load
// without it: the files that need it are then Unavailable.
type Secrets struct {
	// Dir is the folder in which "secret:NAME" is a file.
	Dir string
	// AgeKey is the path of the key that decrypts the files that end in .age.
	AgeKey string
}

// An ageKey has neither a sum nor an error where no key was given.
type ageKey struct {
	// sum is the hash of the key's file.
	sum     *[sha256.Size]byte
	decrypt func(sealed []byte) ([]byte, error)
	err     error
}

// inputs are all that the evaluations of one load may read.
type inputs struct {
	repository, secrets *repo.Snapshot
	key                 ageKey
	// access changes when the key does.
	access string
	fetch  fetch
	// admit, if set, is asked before an evaluation starts on packages other than its directory's.
	admit func([]repo.Origin) bool
	// refused, if set, holds the directories whose runaways cut an evaluation's time short.
	refused []*evaluation
	// last is the latest evaluation that a child has finished.
	last *atomic.Pointer[evaluation]
}

func (s Secrets) open(repository *repo.Snapshot) inputs {
	in := inputs{repository: repository, last: new(atomic.Pointer[evaluation])}
	if s.Dir != "" {
		in.secrets = repo.NewSnapshot(rootFS(s.Dir))
	}
	if s.AgeKey != "" {
		if key, err := secrets.ReadKey(s.AgeKey); err != nil {
			in.key, in.access = ageKey{err: err}, err.Error()
		} else {
			in.key, in.access = ageKey{sum: &key.Sum, decrypt: key.Decrypt}, fmt.Sprintf("%x", key.Sum)
		}
	}
	return in
}

// unchanged reports whether an evaluation would come out the same again.
func (in inputs) unchanged(e *evaluation) bool {
	return !e.Retry && e.Access == in.access && in.repository.Unchanged(e.Dependencies) && (in.secrets == nil || in.secrets.Unchanged(e.SecretDependencies))
}
