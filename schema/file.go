package schema

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing/fstest"
	"weak"

	"github.com/fxamacker/cbor/v2"
)

// A File is a file that a plan names, as it was when the plan was loaded, and decrypted.
// It prints as its name, never as its content.
type File struct {
	// Name is for messages: a path, or "secret:NAME".
	Name string
	// Unavailable is a sentence that says why there is no content, such as that no key was
	// given. That is no fault of the plan, and holds only what needs the content.
	Unavailable string
	// content is behind a pointer, which fmt does not follow.
	content *[]byte
	// publicHash is set only if the content is a secret.
	publicHash string
}

// NewFile returns a file with a content.
func NewFile(name string, content []byte) *File { return &File{Name: name, content: &content} }

// AsPrivate returns the file as a secret, with a PublicHash that tells nothing of it: its name in the secrets
// folder, or the public hash of its sealed bytes.
func (f *File) AsPrivate(publicHash string) *File {
	private := *f
	private.publicHash = publicHash
	return &private
}

// Available reports whether the file has a content.
func (f *File) Available() bool { return f.content != nil }

// Bytes returns the content, which must not be changed or shown. It fails if the file is Unavailable.
func (f *File) Bytes() ([]byte, error) {
	if f.content == nil {
		return nil, errors.New(f.Unavailable)
	}
	return *f.content, nil
}

// IsPrivate reports whether the content is a secret. So is that of a plain file beside its sealed copy.
func (f *File) IsPrivate() bool { return f.publicHash != "" }

// PublicHash changes when the file does in the repository, and tells nothing of a secret.
func (f *File) PublicHash() string {
	if f.IsPrivate() || f.content == nil {
		return f.publicHash
	}
	// Git changes the style of line ends from one checkout to the next.
	return fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(*f.content, []byte("\r\n"), []byte("\n"))))
}

// plainFile is a File on its way from a child process.
type plainFile struct {
	Name, Unavailable []byte
	Readable          bool
	Content, StandIn  []byte
}

// MarshalCBOR is for the way from a child process. Unlike all else, it gives the content away.
func (f *File) MarshalCBOR() ([]byte, error) {
	content, err := f.Bytes()
	return cbor.Marshal(plainFile{[]byte(f.Name), []byte(f.Unavailable), err == nil, content, []byte(f.publicHash)})
}

// UnmarshalCBOR reads what MarshalCBOR wrote.
func (f *File) UnmarshalCBOR(data []byte) error {
	var plain plainFile
	err := cbor.Unmarshal(data, &plain)
	*f = File{Name: string(plain.Name), Unavailable: string(plain.Unavailable), publicHash: string(plain.StandIn)}
	if plain.Readable {
		f.content = shared(plain.Content)
	}
	return err
}

// contents has a weak pointer to each content that has come from a child, by its hash.
var contents sync.Map

// shared keeps a file in memory once, however many clusters name it.
func shared(content []byte) *[]byte {
	sum := sha256.Sum256(content)
	if known, ok := contents.Load(sum); ok {
		if pointer := known.(weak.Pointer[[]byte]).Value(); pointer != nil {
			return pointer
		}
	}
	pointer := weak.Make(&content)
	contents.Store(sum, pointer)
	runtime.AddCleanup(&content, func(sum [sha256.Size]byte) { contents.CompareAndDelete(sum, pointer) }, sum)
	return &content
}

func (f *File) String() string { return f.Name }

// Equal reports whether two files have the same name and content.
func (f *File) Equal(other *File) bool {
	if f == nil || other == nil {
		return f == other
	}
	a, _ := f.Bytes()
	b, _ := other.Bytes()
	return f.Name == other.Name && f.Unavailable == other.Unavailable && bytes.Equal(a, b)
}

// A Tree is a folder that a plan names, or a single file, with all that is in it.
type Tree struct {
	// Name is for messages.
	Name string
	// Path is where the folder or file is in FS.
	Path string
	// Files is by path from the root of the repository, or of the secrets folder. NAME.age is under NAME.
	Files map[string]*File
	// Unavailable says why the tree as a whole has no content.
	Unavailable string
	// PublicHash covers the files as File.PublicHash does, but for those that only a secret names.
	PublicHash string
}

// FS returns the files, in memory. It fails if any is unavailable.
func (t *Tree) FS() (fs.FS, error) {
	if t.Unavailable != "" {
		return nil, errors.New(t.Unavailable)
	}
	files := fstest.MapFS{}
	for _, name := range slices.Sorted(maps.Keys(t.Files)) {
		data, err := t.Files[name].Bytes()
		if err != nil {
			return nil, err
		}
		files[name] = &fstest.MapFile{Data: data}
	}
	return files, nil
}

func (t *Tree) String() string { return t.Name }
