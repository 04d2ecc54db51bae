// Package images reads the disk images that a plan names outside the hypervisor: files on
// the operator's machine, and downloads.
package images

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/planctl/planctl/schema"
)

// A Library is safe for concurrent use.
type Library struct {
	// Dirs are the only folders whose files a plan may name.
	Dirs []string
	// HTTP, if set, replaces the default client.
	HTTP *http.Client
	// Progress, if set, is told how a long transfer stands.
	Progress func(text string)

	mu      sync.Mutex
	digests map[version]string
}

// A version is a file for as long as nobody writes to it.
type version struct {
	path     string
	size     int64
	modified time.Time
}

// Digest returns the SHA-256 of an image as it is shipped. It uses no network, and reads a
// file once.
func (l *Library) Digest(ctx context.Context, source schema.ImageSource) (string, error) {
	if source.URL != "" {
		return source.SHA256, nil
	}
	file, info, err := l.open(source.File)
	if err != nil {
		return "", err
	}
	defer file.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	key := version{file.Name(), info.Size(), info.ModTime()}
	if digest, known := l.digests[key]; known {
		return digest, nil
	}
	digest, err := digestOf(&meter{Reader: file, ctx: ctx})
	if err != nil {
		return "", err
	}
	if l.digests == nil {
		l.digests = map[version]string{}
	}
	l.digests[key] = digest
	return digest, nil
}

func digestOf(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// open finds a file in the allowed folders, and follows no link that leaves its folder.
func (l *Library) open(name string) (*os.File, fs.FileInfo, error) {
	for _, dir := range l.Dirs {
		dir, err := filepath.Abs(dir)
		within := name
		if err == nil && filepath.IsAbs(name) {
			within, err = filepath.Rel(dir, name)
		}
		if err != nil || !filepath.IsLocal(within) {
			continue
		}
		info, err := os.Stat(filepath.Join(dir, within))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && !info.Mode().IsRegular() {
			return nil, nil, fmt.Errorf("the image %s is not a plain file", name)
		}
		file, err := os.OpenInRoot(dir, within)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read the image %s: %w", name, err)
		}
		return file, info, nil
	}
	if len(l.Dirs) == 0 {
		return nil, nil, fmt.Errorf("the image %s is a file on this machine: allow its folder with --image-dir", name)
	}
	return nil, nil, fmt.Errorf("there is no image %s in the folders that --image-dir allows: %s", name, strings.Join(l.Dirs, ", "))
}

// Open returns an image whose content has been checked against its digest.
func (l *Library) Open(ctx context.Context, source schema.ImageSource, digest string) (*Image, error) {
	file, err := l.obtain(ctx, source, digest)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	image, err := unpack(l.meter(ctx, "uploading "+source.Name(), io.NewSectionReader(file, 0, info.Size()), info.Size()))
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("the image %s %w", source.Name(), err)
	}
	image.Closer = file
	return image, nil
}

func (l *Library) obtain(ctx context.Context, source schema.ImageSource, digest string) (*os.File, error) {
	if source.URL == "" {
		if now, err := l.Digest(ctx, source); err != nil || now != digest {
			return nil, errors.Join(err, fmt.Errorf("the image %s has changed since it was planned", source.File))
		}
		file, _, err := l.open(source.File)
		return file, err
	}
	file, err := os.CreateTemp("", "planctl-image-")
	if err != nil {
		return nil, err
	}
	// Without a name, the file goes with the process, however that ends.
	err = os.Remove(file.Name())
	if err == nil {
		err = l.download(ctx, source, file)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot download %s: %w", source.Name(), err)
	}
	return file, nil
}

func (l *Library) download(ctx context.Context, source schema.ImageSource, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing has arrived for %s", stallLimit)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	if err != nil {
		return errors.New("its URL is not valid")
	}
	// The digest is that of the file, which the transport must not unpack.
	request.Header.Set("Accept-Encoding", "identity")
	client := l.HTTP
	if client == nil {
		client = http.DefaultClient
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which may hold a token
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	body := l.meter(ctx, "downloading "+source.Name(), response.Body, response.ContentLength)
	body.stall = stall
	digest, err := digestOf(io.TeeReader(body, to))
	if err == nil && digest != source.SHA256 {
		return fmt.Errorf("its SHA-256 is %s, and the plan says %s; give that of the file as it is served, not unpacked", digest, source.SHA256)
	}
	return err
}
