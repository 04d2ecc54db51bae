package load

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/planctl/planctl/schema/load/internal/child"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// children is nil while plans are evaluated in this process.
var children *child.Pool

// Isolate has all plans evaluated in child processes from now on, which bounds the time and
// memory that a directory can take. Without it nothing does, as CUE cannot be interrupted.
//
// The children are copies of the program. So call it first in main: in a child it does not return.
func Isolate() {
	child.Serve(serve)
	children = child.NewPool(child.Limits{Time: maxEvaluationTime, MemoryBytes: maxEvaluationMiB << 20})
}

// A task is a job, with what a child must know of the inputs before it asks.
type task struct {
	Job  job
	List *listTask
	// Known answers the reads of the repository that are likely.
	Known      []repo.Exchange
	HasSecrets bool
	KeySum     *[sha256.Size]byte
	KeyError   string
}

// A question is a fetch, a decryption, an admission or else a read. The parent answers from its
// snapshots, so that all directories see the same files, and keeps the key and Git's credentials to itself.
type question struct {
	Fetch   *pin          `cbor:",omitempty"`
	Decrypt *[]byte       `cbor:",omitempty"`
	Admit   []repo.Origin `cbor:",omitempty"`
	Tree    int           `cbor:",omitempty"`
	Read    repo.Read
}

type pin struct{ URL, Commit string }

// The trees that a child can read. Those that it fetches follow.
const (
	repositoryTree = iota
	secretsTree
)

type answer struct {
	Reply   repo.Reply
	Tree    int    `cbor:",omitempty"`
	Plain   []byte `cbor:",omitempty"`
	Error   string `cbor:",omitempty"`
	Refused bool   `cbor:",omitempty"`
}

// run does a job, or a listing of its directory, in a child if there are any.
func (in inputs) run(ctx context.Context, job job, list *listTask) *evaluation {
	if children == nil {
		return evaluate(in, job, list)
	}
	trees := []*repo.View{repositoryTree: in.repository.View(), secretsTree: nil}
	if in.secrets != nil {
		trees[secretsTree] = in.secrets.View()
	}
	unfetched := false
	t := task{Job: job, List: list, HasSecrets: in.secrets != nil, KeySum: in.key.sum, KeyError: textOf(in.key.err)}
	if last := in.last.Load(); last != nil && !job.Trial {
		t.Known = trees[repositoryTree].Prefetch(job.Dir, last.Job.Dir, last.Dependencies)
	}
	pool := children
	if len(in.refused) > 0 {
		pool = children.Shortened(timeDivisor)
	}
	e, err := child.Run[*evaluation](ctx, pool, t, func(q question) answer {
		switch {
		case q.Decrypt != nil:
			plain, err := in.key.decrypt(*q.Decrypt)
			return answer{Plain: plain, Error: textOf(err)}
		case q.Admit != nil:
			return answer{Refused: in.admit != nil && !in.admit(q.Admit)}
		case q.Fetch != nil:
			snapshot, err := in.fetch(q.Fetch.URL, q.Fetch.Commit)
			if err != nil {
				unfetched = true
				return answer{Error: err.Error()}
			}
			trees = append(trees, snapshot.View())
			return answer{Tree: len(trees) - 1}
		}
		return answer{Reply: trees[q.Tree].Reply(q.Read)}
	})
	if err != nil {
		e = unfinished(job, err)
		e.Retry = e.Retry || unfetched
		// It is not tried again until something that it was told changes.
		e.noteReads(in.access, trees[repositoryTree], trees[secretsTree])
		if len(in.refused) > 0 && errors.Is(err, child.ErrTime) {
			e.blameShortTime(in.refused)
		}
		return e
	}
	e.noteReads(in.access, in.repository.View().Repeat(e.Dependencies), trees[secretsTree])
	in.last.Store(e)
	return e
}

// serve is the child's side of run.
func serve(t task, ask func(question) answer) *evaluation {
	tree := func(number int, known ...repo.Exchange) *repo.Snapshot {
		return repo.Remote(known, func(read repo.Read) repo.Reply { return ask(question{Tree: number, Read: read}).Reply })
	}
	in := inputs{repository: tree(repositoryTree, t.Known...), key: ageKey{sum: t.KeySum, err: errorOf(t.KeyError)}}
	if t.HasSecrets {
		in.secrets = tree(secretsTree)
	}
	in.key.decrypt = func(sealed []byte) ([]byte, error) {
		sealed = append([]byte{}, sealed...) // Nil would arrive as no question.
		a := ask(question{Decrypt: &sealed})
		return a.Plain, errorOf(a.Error)
	}
	in.fetch = func(url, commit string) (*repo.Snapshot, error) {
		a := ask(question{Fetch: &pin{url, commit}})
		return tree(a.Tree), errorOf(a.Error)
	}
	in.admit = func(origins []repo.Origin) bool { return !ask(question{Admit: origins}).Refused }
	return evaluate(in, t.Job, t.List)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}
