//go:build lab

package objectstore

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/s3test"
)

func TestLabS3(t *testing.T) {
	server := s3test.Start(t)
	options := S3Options{Bucket: server.Bucket, Endpoint: server.Endpoint, Getenv: server.Getenv}
	for name, endpoint := range map[string]string{"TLS": server.Endpoint, "Plain": server.PlainEndpoint} {
		t.Run(name, func(t *testing.T) {
			testContract(t, func(folder string) Store {
				opts := options
				opts.Endpoint, opts.Prefix = endpoint, name+"/"+folder
				return must(OpenS3(opts))
			}, partSize)
		})
	}
	t.Run("Refusals", func(t *testing.T) {
		login := func(id, secret string) *File {
			return &File{"secret:s3", []byte("aws_access_key_id=" + id + "\naws_secret_access_key=" + secret)}
		}
		for want, change := range map[string]func(*S3Options){
			"(SignatureDoesNotMatch); check secret:s3": func(o *S3Options) { o.Credentials = login(server.AccessKey, server.SecretKey+"x") },
			"(InvalidAccessKeyId); check secret:s3":    func(o *S3Options) { o.Credentials = login("nobody", server.SecretKey) },
			"access is denied; check secret:s3":        func(o *S3Options) { o.Credentials = login(server.ReaderKey, server.SecretKey) },
			"name the server's CA":                     func(o *S3Options) { o.CA = &File{"ca", kubetest.NewAuthority(t).Cert} },
			"it does not exist; create it":             func(o *S3Options) { o.Bucket = "absent" },
			"with http://":                             func(o *S3Options) { o.Endpoint = strings.Replace(server.PlainEndpoint, "http", "https", 1) },
		} {
			opts := options
			change(&opts)
			err := must(OpenS3(opts)).Put(t.Context(), "a", writing([]byte("x")))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), server.SecretKey) {
				t.Errorf("the error is %v, and should have %q", err, want)
			}
		}
	})
	t.Run("Memory", func(t *testing.T) {
		const parts = 12
		s, piece := must(OpenS3(options)), noise(partSize)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		check(t, s.Put(t.Context(), "large", func(w io.Writer) error {
			for range parts {
				must(w.Write(piece))
			}
			return nil
		}))
		file := must(s.Get(t.Context(), "large"))
		defer file.Close()
		size := must(io.Copy(io.Discard, file))
		runtime.ReadMemStats(&after)
		if all := after.TotalAlloc - before.TotalAlloc; size != parts*partSize || all > 2*partSize {
			t.Errorf("%d bytes took allocations of %d", size, all)
		}
	})
}
