package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
)

// A bucket is a Store on a server that speaks S3.
type bucket struct {
	client *minio.Core
	// prefix is empty, or ends in a slash.
	name, prefix string
	// login says where the credentials are from.
	login string
}

func (b *bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	u := &upload{ctx: ctx, bucket: b, key: b.prefix + name}
	err := write(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil {
		u.abort()
	}
	return err
}

func (b *bucket) Create(ctx context.Context, name string, content []byte) error {
	// Some servers ignore the condition below, and some refuse it.
	if _, err := b.Stat(ctx, name); !errors.Is(err, ErrNotFound) {
		return cmp.Or(err, ErrExists)
	}
	var ifAbsent minio.PutObjectOptions
	ifAbsent.SetMatchETagExcept("*")
	err := b.putWhole(ctx, b.prefix+name, content, ifAbsent)
	switch answer := minio.ToErrorResponse(err); {
	case answer.StatusCode == http.StatusPreconditionFailed, answer.Code == "ConditionalRequestConflict":
		return ErrExists
	case answer.StatusCode == http.StatusNotImplemented:
		err = b.putWhole(ctx, b.prefix+name, content, minio.PutObjectOptions{})
	}
	return b.explain(writeTo, err)
}

func (b *bucket) putWhole(ctx context.Context, key string, content []byte, opts minio.PutObjectOptions) error {
	opts.DisableContentSha256 = true // That is the signature in chunks, which not every server reads.
	md5, sha256 := checksums(content)
	_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(content), int64(len(content)), md5, sha256, opts)
	return err
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explain("read from", err)
	}
	return download{body, b}, nil
}

type download struct {
	io.ReadCloser
	bucket *bucket
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, d.bucket.explain("read from", err)
}

func (b *bucket) Stat(ctx context.Context, name string) (Object, error) {
	info, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	return Object{Name: name, Size: info.Size, Modified: info.LastModified}, b.explain("read from", err)
}

func (b *bucket) List(ctx context.Context) (objects []Object, err error) {
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix}) {
		if info.Err != nil {
			return nil, b.explain("list", info.Err)
		}
		if name, ok := b.nameOf(info.Key); ok {
			objects = append(objects, Object{Name: name, Size: info.Size, Modified: info.LastModified})
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err // The library ends such a listing as if it were whole.
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, nil
}

func (b *bucket) nameOf(key string) (name string, ok bool) {
	name, ok = strings.CutPrefix(key, b.prefix)
	return name, ok && name != "" && !strings.Contains(name, "/")
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return unlessNotFound(b.explain("delete from", b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})))
}

// Sweep looks at the first thousand uploads. The next one sees those after.
func (b *bucket) Sweep(ctx context.Context, abandoned func(Object) bool) error {
	found, err := b.client.ListMultipartUploads(ctx, b.name, b.prefix, "", "", "", 1000)
	if err != nil {
		return unlessNotFound(b.explain("list the unfinished uploads in", err))
	}
	for _, u := range found.Uploads {
		if name, ok := b.nameOf(u.Key); ok && abandoned(Object{Name: name, Modified: u.Initiated}) {
			err := b.client.AbortMultipartUpload(ctx, b.name, u.Key, u.UploadID)
			if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
				return b.explain("abort an upload in", err)
			}
		}
	}
	return nil
}
