package kubeadm

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/providers"
)

func TestCertificatesAreReadHourlyAndNeverForgotten(t *testing.T) {
	w := newThreeVoters("1.34.3", "1.34.3")
	year := func(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }
	pass := func(what string, after time.Duration, requests int32, want string) {
		t.Helper()
		w.view.Now = w.view.Now.Add(after)
		w.view.Guest = w.inspectCertificates(t.Context(), w.nodes)
		years := map[string]int{}
		for id, c := range w.view.Guest.Certificates {
			years[id] = c.Expires.Year()
		}
		if got, asked := fmt.Sprint(years, w.view.Guest.Notes), w.asked.Swap(0); got != want || asked != requests {
			t.Errorf("%s: %d requests gave %s", what, asked, got)
		}
	}
	const bFails = "[the certificate of the API server on b cannot be read: connection refused]"
	w.expires = map[string]time.Time{"a": year(2031), "c": year(2033)}
	w.state.VoterChange = &providers.VoterChange{Op: providers.AddVoter, Node: "c"}
	pass("b fails and c is being added", 0, 2, "map[a:2031] "+bFails)
	w.expires["b"], w.state.VoterChange = year(2032), nil
	pass("all answer", time.Second, 2, "map[a:2031 b:2032 c:2033] []")
	pass("at rest", 59*time.Minute, 0, "map[a:2031 b:2032 c:2033] []")
	w.expires = map[string]time.Time{"a": year(2040)}
	w.setReady("c", corev1.ConditionFalse)
	pass("a was renewed, b fails and c is down", time.Minute, 2, "map[a:2040 b:2032 c:2033] "+bFails)
	w.view.Sites[0].Objects = w.view.Sites[0].Objects[:2]
	pass("b still fails and c is gone", time.Second, 1, "map[a:2040 b:2032] "+bFails)
}

func TestTheWayInEndsWithTheFirstCA(t *testing.T) {
	signer, first := kubetest.NewAuthority(t), time.Unix(1900000000, 0)
	until := func(end time.Time) clusterkeys.Pair {
		cert, _ := signer.Issue(t, "ca", end)
		return clusterkeys.Pair{Public: string(cert)}
	}
	w := newThreeVoters("1.34.3", "1.34.3")
	w.keys.PKI = &clusterkeys.PKI{CA: until(first.Add(time.Hour)), FrontProxyCA: until(first), EtcdCA: until(first.Add(time.Minute))}
	if got := w.inspectCertificates(t.Context(), w.nodes).CredentialsExpire; !got.Equal(first) {
		t.Errorf("got %v", got)
	}
}
