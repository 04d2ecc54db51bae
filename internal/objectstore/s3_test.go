package objectstore

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

// These are for what a sound server never does. lab_test.go has a real one.

func variables(pairs ...string) func(string) string {
	return func(name string) string {
		for _, pair := range pairs {
			if value, found := strings.CutPrefix(pair, name+"="); found {
				return value
			}
		}
		return ""
	}
}

func serve(t *testing.T, handler http.HandlerFunc) S3Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return S3Options{
		Bucket: "backups", Endpoint: server.URL, Region: "here", attempts: 1,
		Getenv: variables("AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=hush", "AWS_SESSION_TOKEN=hush"),
	}
}

func beginObject(w http.ResponseWriter) {
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, "the beginning")
	w.(http.Flusher).Flush()
}

func getAll(t *testing.T, s Store, name string) error {
	file, err := s.Get(t.Context(), name)
	if err == nil {
		defer file.Close()
		_, err = io.ReadAll(file)
	}
	return err
}

func TestStalledServer(t *testing.T) {
	opts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/half") {
			beginObject(w)
		}
		<-t.Context().Done()
	})
	opts.patience = 40 * time.Millisecond
	s := must(OpenS3(opts))
	wantError(t, getAll(t, s, "half"), "stopped answering")
	wantError(t, s.Put(t.Context(), "a", writing(nil)), "stopped answering")
}

func TestCutDownload(t *testing.T) {
	s := must(OpenS3(serve(t, func(w http.ResponseWriter, _ *http.Request) { beginObject(w) })))
	wantError(t, getAll(t, s, "a"), "the connection was cut")
}

func TestAnswersAreExplained(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>", `set backup.region to "eu-west-1"`},
		{400, "<Error><Code>InvalidArgument</Code><Message>the token hush</Message></Error>", "400 Bad Request (InvalidArgument)"},
		{403, "<Error><Code>RequestTimeTooSkewed</Code></Error>", "clock"},
		{404, "<Error><Code>NoSuchBucket</Code></Error>", "create it"},
		{502, "<html>x-amz-security-token: hush</html>", "502 Bad Gateway; check"},
	} {
		s := must(OpenS3(serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })))
		err := getAll(t, s, "a")
		if wantError(t, err, "the bucket backups at 127.0.0.1", c.want); strings.Contains(err.Error(), "hush") {
			t.Errorf("%v has a secret", err)
		}
	}
}

// A proxy's own 404 to a write is no word on any object.
func TestWriteIsNeverNotFound(t *testing.T) {
	s := must(OpenS3(serve(t, http.NotFound)))
	wantError(t, s.Put(t.Context(), "a", writing(nil)), "404", "the endpoint")
}

func TestCreateOnOtherServers(t *testing.T) {
	for status, want := range map[int]error{http.StatusNotImplemented: nil, http.StatusPreconditionFailed: ErrExists} {
		stored := make(chan bool, 1)
		s := must(OpenS3(serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodHead:
				w.WriteHeader(http.StatusNotFound)
			case r.Header.Get("If-None-Match") == "*":
				w.WriteHeader(status)
			default:
				stored <- true
			}
		})))
		if err := s.Create(t.Context(), "a", []byte("x")); !errors.Is(err, want) || (len(stored) == 1) != (want == nil) {
			t.Errorf("after %d, Create gives %v and has stored %d", status, err, len(stored))
		}
	}
}

func TestWebIdentity(t *testing.T) {
	token := t.TempDir() + "/token"
	sts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") != "pod" || r.FormValue("RoleArn") != "role" {
			http.Error(w, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>`, http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>lent</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	})
	opts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=lent/") || r.Header.Get("X-Amz-Security-Token") != "t" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	opts.Getenv = variables("AWS_WEB_IDENTITY_TOKEN_FILE="+token, "AWS_ROLE_ARN=role", "AWS_ENDPOINT_URL_STS="+sts.Endpoint)
	s := must(OpenS3(opts))
	check(t, os.WriteFile(token, []byte("stale\n"), 0o600))
	wantError(t, s.Put(t.Context(), "a", writing(nil)), "token is refused (InvalidIdentityToken)")
	check(t, os.WriteFile(token, []byte("pod\n"), 0o600))
	check(t, s.Put(t.Context(), "a", writing(nil)))
}

func TestPlanCannotRedirectTheToken(t *testing.T) {
	_, err := S3Options{Getenv: variables()}.tokenService("example.com/")
	wantError(t, err, "no region of AWS")
}

func TestBadOptions(t *testing.T) {
	good := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("opening asks the server") })
	must(OpenS3(good))
	for _, endpoint := range []string{"127.0.0.1:9000", "ftp://127.0.0.1", "https://me:hush@127.0.0.1", "https://127.0.0.1/bucket", "https://"} {
		opts := good
		opts.Endpoint = endpoint
		if _, err := OpenS3(opts); !errors.Is(err, errEndpoint) {
			t.Errorf("%s gives %v", endpoint, err)
		}
	}
	good.CA = &File{Name: "ca.crt"}
	_, err := OpenS3(good)
	wantError(t, err, "ca.crt holds no certificate")
}
