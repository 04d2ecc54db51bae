package kubeadm

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/schema"
)

const someMetrics = "# TYPE apiserver_requested_deprecated_apis gauge\napiserver_request_total{code=\"200\",scope=\"\",subresource=\"/a b\"} 7\n"

func usedAPI(group, resource, subresource, removal string) string {
	return fmt.Sprintf("apiserver_requested_deprecated_apis{group=%q,removed_release=%q,resource=%q,subresource=%q,version=\"v1beta1\"} 1\n", group, removal, resource, subresource)
}

var from131, to132 = schema.KubernetesVersion{Major: 1, Minor: 31, Patch: 9}, schema.KubernetesVersion{Major: 1, Minor: 32}

func TestReadingRemovedAPIs(t *testing.T) {
	flows := usedAPI("flow.k8s.io", "schemas", "", "1.32")
	const unreadable = "[] its metrics have a line that planctl cannot read"
	for _, c := range []struct{ what, text, want string }{
		{"none deprecated", someMetrics, "[] <nil>"},
		{"one that goes", someMetrics + flows, "[schemas.v1beta1.flow.k8s.io] <nil>"},
		{"in the core group", usedAPI("", "things", "status", "1.32"), "[things.v1beta1] <nil>"},
		{"others that stay", usedAPI("g", "later", "", "1.33") + usedAPI("g", "never", "", "") + usedAPI("g", "earlier", "", "1.31") + usedAPI("g", "short", "", "1.4"), "[] <nil>"},
		{"CRLF and blank lines", "\r\n" + strings.ReplaceAll(flows, "\n", "\r\n\r\n"), "[schemas.v1beta1.flow.k8s.io] <nil>"},
		{"a further label", strings.Replace(flows, "} 1", `,zone="a b\"}"} 1`, 1), "[schemas.v1beta1.flow.k8s.io] <nil>"},
		{"nothing", "", "[] its answer has none"},
		{"a page", "<html>", "[] its answer has none"},
		{"a cut line", flows[:80], unreadable},
		{"a renamed label", strings.Replace(flows, "removed_release", "removal", 1), unreadable},
		{"no release", usedAPI("g", "things", "", "soon"), unreadable},
		{"no name", usedAPI("g", "a b", "", "1.32"), unreadable},
		{"an endless line", someMetrics + strings.Repeat("x", longestLine+1), "[] bufio.Scanner: token too long"},
	} {
		if got := fmt.Sprintln(removedAPIs(strings.NewReader(c.text), from131, to132)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %s", c.what, got)
		}
	}
	for _, before := range []string{someMetrics, flows[:80]} {
		cut := io.MultiReader(strings.NewReader(before), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := removedAPIs(cut, from131, to132); fmt.Sprint(err) != "unexpected EOF" {
			t.Errorf("a stream that breaks off after %q: %v", before, err)
		}
	}
}

func TestEveryReadyVoterIsAskedForRemovedAPIs(t *testing.T) {
	w := newThreeVoters("1.31.9", "1.31.10")
	if found := w.inspectRemovedAPIs(t.Context(), w.nodes); found != nil || w.asked.Load() > 0 {
		t.Errorf("for a patch release: %v", found)
	}
	expect := func(what, want string) {
		t.Helper()
		found := w.inspectRemovedAPIs(t.Context(), w.nodes)
		if got := fmt.Sprint(found.Names, found.Err); got != want {
			t.Errorf("%s: %s", what, got)
		}
	}
	w.plan("1.32.0")
	w.metrics = map[string]string{"a": usedAPI("g", "y", "", "1.32") + usedAPI("g", "y", "status", "1.32"), "b": someMetrics}
	expect("c fails", "[y.v1beta1.g] the API server on c cannot be asked: connection refused")
	w.metrics["c"] = usedAPI("g", "y", "", "1.32") + usedAPI("g", "x", "", "1.32")
	expect("all answer", "[x.v1beta1.g y.v1beta1.g] <nil>")
	w.setReady("c", corev1.ConditionUnknown)
	expect("c is down", "[y.v1beta1.g] <nil>")
	clear(w.nodes.OfVM)
	expect("all are down", "[] no ctlplane is ready")
}

func TestAGoodAnswerOnRemovedAPIsServesForSomeMinutes(t *testing.T) {
	w := newThreeVoters("1.31.9", "1.32.0")
	pass := func(what string, after time.Duration, requests int32) {
		t.Helper()
		w.view.Now = w.view.Now.Add(after)
		w.view.Guest.RemovedAPIs = w.inspectRemovedAPIs(t.Context(), w.nodes)
		if asked := w.asked.Swap(0); asked != requests {
			t.Errorf("%s: %d requests", what, asked)
		}
	}
	pass("none answers", 0, 3)
	w.metrics = map[string]string{"a": someMetrics, "b": someMetrics, "c": someMetrics}
	pass("after that failure", time.Second, 3)
	pass("soon after", removedRefresh-time.Second, 0)
	pass("later", time.Second, 3)
	w.plan("1.33.0")
	pass("for another version", time.Second, 3)
	pass("with the clock set back", -time.Hour, 3)
}
