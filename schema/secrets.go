package schema

import (
	"fmt"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/schema/internal/repo"
)

// Secrets is what the operator lets the plans use besides their repository. Plans load
// without it: the files that need it are then Unavailable.
type Secrets struct {
	// Dir is the folder in which "secret:NAME" is a file.
	Dir string
	// AgeKey is the path of the key that decrypts the files that end in .age.
	AgeKey string
}

// An ageKey has neither field where no key was given.
type ageKey struct {
	key *secrets.Key
	err error
}

// inputs are all that the evaluations of one load may read.
type inputs struct {
	repository, secrets *repo.Snapshot
	key                 ageKey
	// access changes when the key does.
	access string
	fetch  fetch
}

func (s Secrets) open(repository *repo.Snapshot) inputs {
	in := inputs{repository: repository}
	if s.Dir != "" {
		in.secrets = repo.NewSnapshot(rootFS(s.Dir))
	}
	if s.AgeKey != "" {
		if in.key.key, in.key.err = secrets.ReadKey(s.AgeKey); in.key.err != nil {
			in.access = in.key.err.Error()
		} else {
			in.access = fmt.Sprintf("%x", in.key.key.Sum)
		}
	}
	return in
}

// unchanged reports whether an evaluation would come out the same again.
func (in inputs) unchanged(e *evaluation) bool {
	return e.Access == in.access && in.repository.Unchanged(e.Dependencies) && (in.secrets == nil || in.secrets.Unchanged(e.SecretDependencies))
}
