package objectstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/planctl/planctl/internal/secrets"
)

// The library's own chain of credentials is not used. It would ask the machine's metadata service, run
// programs that a file names, and go on without credentials if it found none.

// A login is credentials, and the endpoint and region that came with them or from the variables.
type login struct {
	credentials *credentials.Credentials
	// source says where the credentials are from.
	source           string
	endpoint, region string
}

var errNoCredentials = errors.New("there are no credentials for the bucket: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a secret in backup.credentials")

func (opts S3Options) login() (login, error) {
	endpoint, region := opts.env("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), opts.env("AWS_REGION", "AWS_DEFAULT_REGION")
	if opts.Credentials != nil {
		p, err := readProfile(*opts.Credentials, "")
		return login{p.credentials(), opts.Credentials.Name, cmp.Or(p.endpoint, endpoint), cmp.Or(p.region, region)}, err
	}
	p := profile{id: opts.env("AWS_ACCESS_KEY_ID"), secret: opts.env("AWS_SECRET_ACCESS_KEY"), token: opts.env("AWS_SESSION_TOKEN")}
	switch {
	case p.id != "" && p.secret != "":
		return login{p.credentials(), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", endpoint, region}, nil
	case p.id != "" || p.secret != "":
		return login{}, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set: set both")
	case opts.env("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		role, err := opts.webIdentity(cmp.Or(region, opts.Region))
		return login{role, "AWS_ROLE_ARN", endpoint, region}, err
	}
	file, err := opts.sharedFile()
	if err != nil {
		return login{}, err
	}
	p, err = readProfile(file, cmp.Or(opts.env("AWS_PROFILE"), defaultProfile))
	return login{p.credentials(), file.Name, cmp.Or(endpoint, p.endpoint), cmp.Or(region, p.region)}, err
}

func (p profile) credentials() *credentials.Credentials {
	return credentials.NewStaticV4(p.id, p.secret, p.token)
}

func (opts S3Options) sharedFile() (File, error) {
	if path := opts.env("AWS_SHARED_CREDENTIALS_FILE"); path != "" {
		content, err := secrets.ReadCredential(path, "AWS_SHARED_CREDENTIALS_FILE")
		return File{path, content}, err
	}
	home := opts.env("HOME", "USERPROFILE")
	if home == "" {
		return File{}, errNoCredentials
	}
	path := filepath.Join(home, ".aws", "credentials")
	content, err := secrets.ReadCredential(path, "~/.aws/credentials")
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoCredentials
	}
	return File{path, content}, err
}

// webIdentity trades a token, such as a pod's, for a role's credentials. Only the variables say where
// the token goes: a plan must not be able to have it sent elsewhere.
func (opts S3Options) webIdentity(region string) (*credentials.Credentials, error) {
	role := opts.env("AWS_ROLE_ARN")
	if role == "" {
		return nil, errors.New("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN: set both")
	}
	endpoint, err := opts.tokenService(region)
	if err != nil {
		return nil, err
	}
	transport, err := opts.transport(nil)
	if err != nil {
		return nil, err
	}
	return credentials.New(&credentials.STSWebIdentity{
		Client: &http.Client{Transport: transport}, STSEndpoint: endpoint, RoleARN: role,
		GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
			token, err := secrets.ReadToken(opts.env("AWS_WEB_IDENTITY_TOKEN_FILE"), "web identity token")
			return &credentials.WebIdentityToken{Token: token}, err
		},
	}), nil
}

func (opts S3Options) tokenService(region string) (string, error) {
	switch endpoint := opts.env("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"); {
	case endpoint != "":
		return endpoint, nil
	case region == "":
		return "https://sts.amazonaws.com", nil
	case !amazonRegion.MatchString(region):
		return "", fmt.Errorf("%q is no region of AWS: say in AWS_ENDPOINT_URL_STS who takes the web identity token", region)
	case region[:3] == "cn-":
		return "https://sts." + region + ".amazonaws.com.cn", nil
	}
	return "https://sts." + region + ".amazonaws.com", nil
}

var amazonRegion = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-[0-9]+$`)
