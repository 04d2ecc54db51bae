package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Tap is a proxy in front of each of the lab's services, which notes every write. An
// inventory cannot show a write that was undone, or one that the cloud refused.
type Tap struct {
	// AuthURL is Keystone behind the tap. The catalog that it gives leads through the tap too.
	AuthURL string

	// serve starts a proxy.
	serve func(http.Handler) *httptest.Server

	mu      sync.Mutex
	proxies map[string]*httptest.Server // by the origin that each stands for
	writes  []Write
	reads   atomic.Int64
}

// A Write is a request that is neither a read nor a login.
type Write struct{ Method, Path, Body string }

var labOrigin = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

func newTap(t *testing.T, authURL string) *Tap { return newTapWith(t, authURL, httptest.NewServer) }

func newTapWith(t *testing.T, authURL string, serve func(http.Handler) *httptest.Server) *Tap {
	tap := &Tap{serve: serve, proxies: map[string]*httptest.Server{}}
	tap.AuthURL = tap.divert(authURL)
	t.Cleanup(func() {
		for _, proxy := range tap.proxies {
			proxy.Close()
		}
	})
	return tap
}

// Writes returns the writes so far, in the order in which they were sent.
func (tap *Tap) Writes() []Write {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return slices.Clone(tap.writes)
}

// UserData returns what was last sent for a server of that name. The sandbox shows it to nobody.
func (tap *Tap) UserData(server Object) []byte {
	for _, write := range slices.Backward(tap.Writes()) {
		var sent struct {
			Server struct {
				Name     string
				UserData []byte `json:"user_data"`
			}
		}
		if json.Unmarshal([]byte(write.Body), &sent) == nil && sent.Server.Name == server.Name {
			return sent.Server.UserData
		}
	}
	return nil
}

// Reads returns how many GET requests there have been.
func (tap *Tap) Reads() int { return int(tap.reads.Load()) }

// divert replaces each address of the lab with that of its proxy.
func (tap *Tap) divert(text string) string {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return labOrigin.ReplaceAllStringFunc(text, func(origin string) string {
		if tap.proxies[origin] == nil {
			tap.proxies[origin] = tap.serve(tap.proxy(strings.TrimPrefix(origin, "http://")))
		}
		return tap.proxies[origin].URL
	})
}

func (tap *Tap) proxy(host string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	// A service may close an idle connection just as it is reused, which planctl would see as a 502.
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ModifyResponse = tap.divertCatalog
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			tap.reads.Add(1)
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead && !isLogin(r) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			tap.mu.Lock()
			tap.writes = append(tap.writes, Write{r.Method, r.URL.Path, string(body)})
			tap.mu.Unlock()
		}
		proxy.ServeHTTP(w, r)
	})
}

func isLogin(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/auth/tokens") }

func (tap *Tap) divertCatalog(response *http.Response) error {
	if !isLogin(response.Request) {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	catalog := tap.divert(string(body))
	response.Body = io.NopCloser(strings.NewReader(catalog))
	response.Header.Set("Content-Length", strconv.Itoa(len(catalog)))
	return err
}
