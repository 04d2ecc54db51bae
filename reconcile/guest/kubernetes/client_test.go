package kubernetes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/reconcile/planner"
)

func TestAPatchHasOnlyTheEditAndTheVersion(t *testing.T) {
	n := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", ResourceVersion: "7", Labels: map[string]string{"old": "", "theirs": "x"}},
		Spec:       corev1.NodeSpec{ProviderID: "openstack:///id"},
	}
	patch, err := patchFor(n, func(n *corev1.Node) {
		delete(n.Labels, "old")
		n.Spec.Unschedulable = true
	})
	const want = `{"metadata":{"labels":{"old":null},"resourceVersion":"7"},"spec":{"unschedulable":true}}`
	if err != nil || string(patch) != want {
		t.Errorf("got %s and %v, want %s", patch, err, want)
	}
}

func TestAnEvictionIsAskedForOnce(t *testing.T) {
	status := func(code int) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "not now", "code": %d}`, code)
	}
	for _, c := range []struct {
		code       int
		body, want string
	}{
		{http.StatusTooManyRequests, status(http.StatusTooManyRequests), "<nil>"},
		{http.StatusConflict, status(http.StatusConflict), "<nil>"},
		{http.StatusInternalServerError, status(http.StatusInternalServerError), "evicting: not now (500)"},
		{http.StatusBadGateway, "<html>a proxy's page</html>", "evicting: Bad Gateway (502)"},
		{0, "", "evicting: the connection was closed"},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			if c.code == 0 {
				panic(http.ErrAbortHandler)
			}
			out.Header().Set("Content-Type", "application/json")
			out.Header().Set("Retry-After", "0")
			out.WriteHeader(c.code)
			_, _ = io.WriteString(out, c.body)
		}))
		t.Cleanup(server.Close)
		client, err := newClient(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		err = session{client: client}.evict(t.Context(), actionOn(planner.Delete, kindPod, metav1.ObjectMeta{Name: "default/db", UID: "u"}, ""))
		if err != nil {
			err = brief(brief(fmt.Errorf("evicting: %w", err)))
		}
		if fmt.Sprint(err) != c.want || requests.Load() != 1 {
			t.Errorf("%d: got %v after %d requests, want %s after one", c.code, err, requests.Load(), c.want)
		}
	}
}
