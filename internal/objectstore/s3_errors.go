package objectstore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// writeTo is the verb of a write. The library takes any 404 for a missing object, which no write can mean.
const writeTo = "write to"

// explain turns an error of the library into a short one with a remedy. verb is what failed.
func (b *bucket) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case verb != writeTo && minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		return ErrNotFound
	}
	return fmt.Errorf("cannot %s the bucket %s at %s: %w", verb, b.name, b.client.EndpointURL().Host, b.cause(err))
}

func (b *bucket) cause(err error) error {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return b.refusal(answer)
	}
	if answer, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		return fmt.Errorf("the web identity token is refused (%s); check AWS_ROLE_ARN, and whom that role trusts", word(answer.STSError.Code))
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; check the endpoint, or name the server's CA in backup.ca", failed.Err)
	}
	if failed, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot look up %s; check the endpoint and backup.pathStyle", failed.Name)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the server has no TLS on that port; correct the port, or begin the endpoint with http://")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the server has stopped answering; check it, and the way to it")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection was cut; try again")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w; check the endpoint, and that the server is up", failed.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// refusal leaves out the server's own message, which may repeat the request with its token.
func (b *bucket) refusal(answer minio.ErrorResponse) error {
	switch answer.Code {
	case minio.NoSuchBucket:
		return errors.New("it does not exist; create it, or correct backup.to")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken":
		return fmt.Errorf("the credentials are refused (%s); check %s, and the endpoint", answer.Code, b.login)
	case minio.AccessDenied:
		return fmt.Errorf("access is denied; check %s, and what the bucket's policy allows", b.login)
	case "RequestTimeTooSkewed":
		return errors.New("the server's clock is too far from this machine's; set them right")
	case "AuthorizationHeaderMalformed", "InvalidRegion", "PermanentRedirect":
		if answer.Region != "" {
			return fmt.Errorf("it is in another region; set backup.region to %q", word(answer.Region))
		}
		return errors.New("it is in another region; correct backup.region")
	}
	status := fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode))
	if code := word(answer.Code); code != "" {
		status += " (" + code + ")"
	}
	return fmt.Errorf("the server answers %s; check that the endpoint is that of S3, and see the server's log", status)
}

// word returns a server's text if it is one short word, and else nothing.
var word = regexp.MustCompile(`^[A-Za-z][\w.-]{0,39}$`).FindString
