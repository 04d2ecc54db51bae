package daemon

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/schema/load"
)

func TestMain(m *testing.M) {
	load.Isolate()
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// start runs a daemon on loopback until the test ends. Its timers never fire.
func start(t *testing.T, options Options) (d *Daemon, address string) {
	t.Helper()
	check(t, options.Exposure.Check())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	options.Interval, options.DriftInterval, options.Log = time.Hour, time.Hour, slog.New(slog.DiscardHandler)
	d = New(options)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- d.Run(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		check(t, <-done)
	})
	return d, listener.Addr().String()
}

// answers makes a request, such as "GET http://host/path", with pairs of headers and values.
func answers(t *testing.T, client *http.Client, want int, line, body string, headers ...string) {
	t.Helper()
	method, url, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != want {
		t.Fatalf("%s %q: got %s %.200s; want %d", line, headers, response.Status, text, want)
	}
}
