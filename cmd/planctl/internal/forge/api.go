package forge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/internal/secrets"
)

const (
	// requestTimeout outlasts the ten seconds for which GitLab waits on its lock.
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 4 << 20
	maxRedirects   = 5
	maxPages       = 20
	// A host that limits requests gets at least minPause, as GitHub asks. No limit lasts beyond maxPause.
	minPause, maxPause = time.Minute, time.Hour
)

// rights is what a token needs.
var rights = map[Kind]string{
	GitHub: "write access to commit statuses",
	GitLab: "the scope api, and a role that may merge into the branch",
	Gitea:  "the scope write:repository, and a user who may push",
}

// An api makes the requests about one repository. Its errors quote nothing that the host has sent,
// as an error page can repeat the token.
type api struct {
	kind Kind
	// repository is the URL that all paths continue.
	repository        string
	tokenFile, caFile string
}

// A limited error asks for no request during a pause.
type limited struct {
	error
	pause time.Duration
}

func (a api) credentials() (token string, transport *http.Transport, err error) {
	if token, err = secrets.ReadToken(a.tokenFile, "commit status token"); err != nil {
		return "", nil, err
	}
	transport, err = gitsource.Transport(a.caFile)
	return token, transport, err
}

// get returns the answer's JSON.
func get[Answer any](ctx context.Context, a api, path string) (answer Answer, err error) {
	body, err := a.call(ctx, http.MethodGet, path, nil)
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = fmt.Errorf("what answers at %s is not the API of %s; check --commit-status, or give --commit-status-api", a.repository, a.kind)
	}
	return answer, err
}

func post[Document any](ctx context.Context, a api, path string, document Document) error {
	body, err := json.Marshal(document)
	if err == nil {
		_, err = a.call(ctx, http.MethodPost, path, body)
	}
	return err
}

func (a api) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	token, transport, err := a.credentials()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, method, a.repository+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "planctl")
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: stayOnHost}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", request.URL.Host, explain(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, a.refusal(method, response)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
}

// stayOnHost follows a renamed repository. Go would also send the token to a subdomain or to another
// port or scheme, and would turn a post into a read that looks like its success.
func stayOnHost(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func explain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w; if the host has a private CA, give it with --git-ca-file", err)
	}
	return err
}

func (a api) refusal(method string, response *http.Response) error {
	code := response.StatusCode
	err := fmt.Errorf("%s answers a %s with %d %s", a.repository, method, code, http.StatusText(code))
	if pause, asked := pauseOf(response); asked {
		return limited{fmt.Errorf("%w, and asks for a pause of %s", err, pause), pause}
	}
	switch {
	case code/100 == 3:
		return fmt.Errorf("%w; if the repository has moved, change --repo or --commit-status-api", err)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%w; the token is wrong or has expired", err)
	case code == http.StatusForbidden:
		// GitHub's secondary limit may look just like this.
		return limited{fmt.Errorf("%w; the token needs %s", err, rights[a.kind]), minPause}
	case code == http.StatusNotFound:
		return fmt.Errorf("%w; check that the token may see the repository, and give --commit-status-api if that address is wrong", err)
	}
	return err
}

// pauseOf reads Retry-After, or else GitHub's end of a spent limit. Times are compared with the host's own clock.
func pauseOf(response *http.Response) (pause time.Duration, asked bool) {
	header := response.Header
	now, _ := http.ParseTime(header.Get("Date"))
	now = cmp.Or(now, time.Now())
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		pause = until.Sub(now)
	} else if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		pause = time.Unix(reset, 0).Sub(now)
	} else if response.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	return min(max(pause, minPause), maxPause), true
}
