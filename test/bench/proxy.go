package main

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A proxy stands in front of each of the lab's services, and counts the requests of a client.
// The lab's own logs also have the calls between services.
type proxy struct {
	requests atomic.Int64

	mu      sync.Mutex
	servers map[string]*httptest.Server // by the origin that each stands for
}

var labOrigin = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// divert replaces each address of the lab with that of its proxy.
func (p *proxy) divert(text string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return labOrigin.ReplaceAllStringFunc(text, func(origin string) string {
		if p.servers[origin] == nil {
			p.servers[origin] = httptest.NewServer(p.forward(strings.TrimPrefix(origin, "http://")))
		}
		return p.servers[origin].URL
	})
}

func (p *proxy) forward(host string) http.Handler {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	// A service may close an idle connection just as it is reused, which a client would see as a 502.
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	forward.ModifyResponse = p.divertCatalog
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		forward.ServeHTTP(w, r)
	})
}

func (p *proxy) divertCatalog(response *http.Response) error {
	if !strings.HasSuffix(response.Request.URL.Path, "/auth/tokens") {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	catalog := p.divert(string(body))
	response.Body = io.NopCloser(strings.NewReader(catalog))
	response.Header.Set("Content-Length", strconv.Itoa(len(catalog)))
	return err
}

func (p *proxy) close() {
	for _, server := range p.servers {
		server.Close()
	}
}
