package kubeconfig

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/planctl/planctl/internal/kubetest"
)

// serve connects to a server that is behind a path, and answers by the request's namespace.
func serve(t *testing.T, answer func(out http.ResponseWriter, r *http.Request, namespace string)) (*Connection, *typedcorev1.CoreV1Client) {
	t.Helper()
	server := httptest.NewServer(http.StripPrefix("/prefix/api/v1/namespaces/", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		answer(out, r, path.Dir(r.URL.Path))
	})))
	t.Cleanup(server.Close)
	config, err := Config[File](kubetest.Kubeconfig(server.URL+"/prefix/", nil, ""), nil, false)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Connect(config)
	if err != nil {
		t.Fatal(err)
	}
	core, err := typedcorev1.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	return c, core
}

// Taking any of these for an empty cluster would let a VM go without a drain.
func TestOnlyAWholeListCounts(t *testing.T) {
	date := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	_, core := serve(t, func(out http.ResponseWriter, r *http.Request, namespace string) {
		out.Header().Set("Date", date.Format(http.TimeFormat))
		switch second := r.URL.Query().Get("continue") != ""; {
		case namespace == "other":
			_, _ = io.WriteString(out, `{}`)
		case namespace == "moved":
			http.Redirect(out, r, "/prefix/api/v1/namespaces/whole/pods", http.StatusFound)
		case !second:
			_, _ = io.WriteString(out, `{"metadata": {"resourceVersion": "1", "continue": "2"}, "items": [{}]}`)
		case namespace == "whole":
			_, _ = io.WriteString(out, `{"metadata": {"resourceVersion": "1"}, "items": [{}]}`)
		default:
			out.WriteHeader(http.StatusGone)
		}
	})
	for namespace, want := range map[string]int{"whole": 2, "cut": 0, "other": 0, "moved": 0} {
		items, now, err := List[corev1.Pod](t.Context(), core.Pods(namespace).List, metav1.ListOptions{})
		if len(items) != want || (err == nil) != (want > 0) || !now.Equal(date) {
			t.Errorf("%s gives %d items at %v and %v, want %d", namespace, len(items), now, err, want)
		}
	}
}

func TestNoRequestIsRepeated(t *testing.T) {
	for namespace, want := range map[string]string{"busy": "Service Unavailable (503)", "broken": "the connection was closed"} {
		var requests atomic.Int32
		c, core := serve(t, func(out http.ResponseWriter, _ *http.Request, namespace string) {
			requests.Add(1)
			if namespace == "broken" {
				panic(http.ErrAbortHandler)
			}
			out.Header().Set("Retry-After", "0")
			out.Header().Set("Content-Type", "text/html")
			out.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(out, "<html>a proxy's page</html>")
		})
		_, read := core.Pods(namespace).List(t.Context(), metav1.ListOptions{})
		_, write := core.Pods(namespace).Create(t.Context(), &corev1.Pod{}, metav1.CreateOptions{})
		if requests.Load() != 2 {
			t.Errorf("%s: a read and a write took %d requests", namespace, requests.Load())
		}
		for _, err := range []error{read, write} {
			if text, outage := c.Diagnose(err, time.Now()); !outage || !strings.HasSuffix(text, "does not answer: "+want) {
				t.Errorf("%s: got %q, want %q", namespace, text, want)
			}
		}
	}
}

func TestNothingIsPrinted(t *testing.T) {
	_, core := serve(t, func(out http.ResponseWriter, _ *http.Request, _ string) {
		out.Header().Set("Warning", `299 - "this API is deprecated"`)
		out.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(out, "{")
	})
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = stderr
	if _, err := core.Pods("any").List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Error("half an answer is no error")
	}
	if printed, _ := os.ReadFile(stderr.Name()); len(printed) > 0 {
		t.Errorf("standard error has %q", printed)
	}
}
