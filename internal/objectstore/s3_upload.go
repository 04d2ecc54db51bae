package objectstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"time"

	"github.com/minio/minio-go/v7"
)

// partSize is all the memory that an upload takes. S3 allows 10,000 parts, so an object can have 78 GiB.
const partSize = 8 << 20

// An upload sends what is written to it, a part at a time. The library's own takes a reader's
// io.ErrUnexpectedEOF for the end, and would so store a stream that was cut.
type upload struct {
	ctx    context.Context
	bucket *bucket
	key    string
	// id is empty until there is more than one part.
	id     string
	sent   []minio.CompletePart
	buffer []byte
	// err is the first failure, after which nothing is sent.
	err error
}

func (u *upload) Write(p []byte) (written int, err error) {
	if u.buffer == nil {
		u.buffer = make([]byte, 0, partSize)
	}
	for written < len(p) && u.err == nil {
		if len(u.buffer) == partSize {
			u.err = u.bucket.explain(writeTo, u.sendPart())
			continue
		}
		n := min(len(p)-written, partSize-len(u.buffer))
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, u.err
}

func (u *upload) sendPart() (err error) {
	b := u.bucket
	if u.id == "" {
		if u.id, err = b.client.NewMultipartUpload(u.ctx, b.name, u.key, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	number, opts := len(u.sent)+1, minio.PutObjectPartOptions{DisableContentSha256: true}
	opts.Md5Base64, opts.Sha256Hex = checksums(u.buffer)
	part, err := b.client.PutObjectPart(u.ctx, b.name, u.key, u.id, number, bytes.NewReader(u.buffer), int64(len(u.buffer)), opts)
	u.sent, u.buffer = append(u.sent, minio.CompletePart{PartNumber: number, ETag: part.ETag}), u.buffer[:0]
	return err
}

func (u *upload) finish() error {
	b := u.bucket
	switch {
	case u.err != nil:
		return u.err
	case u.id == "":
		return b.explain(writeTo, b.putWhole(u.ctx, u.key, u.buffer, minio.PutObjectOptions{}))
	}
	err := u.sendPart()
	if err == nil {
		_, err = b.client.CompleteMultipartUpload(u.ctx, b.name, u.key, u.id, u.sent, minio.PutObjectOptions{})
	}
	return b.explain(writeTo, err)
}

// abort frees the parts, also of an upload whose context has ended.
func (u *upload) abort() {
	if u.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 5*time.Second)
	defer cancel()
	_ = u.bucket.client.AbortMultipartUpload(ctx, u.bucket.name, u.key, u.id) // Sweep removes what stays.
}

// checksums let the server refuse what was changed on its way. A bucket with object lock insists on the first.
func checksums(content []byte) (md5Base64, sha256Hex string) {
	short, long := md5.Sum(content), sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(short[:]), hex.EncodeToString(long[:])
}
