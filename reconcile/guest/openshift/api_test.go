package openshift

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// noon is the time by the site's clock.
var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// A fakeAPI knows each thing by the last word of its path.
type fakeAPI struct {
	*testing.T
	// objects are YAML. What has neither an object nor a status is not found.
	objects  map[string]string
	statuses map[string]int
	// date is the server's time, if it tells that.
	date time.Time
	// patched answers a patch with a status.
	patched func(body string) int

	mu    sync.Mutex
	asked []string
}

func (f *fakeAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, out := path.Base(r.URL.Path), httptest.NewRecorder()
	f.asked = append(f.asked, name)
	text, found := f.objects[name]
	status := f.statuses[name]
	switch {
	case status != 0:
	case !found:
		status = http.StatusNotFound
	case r.Method == http.MethodPatch:
		body, _ := io.ReadAll(r.Body)
		status = f.patched(string(body))
	default:
		status = http.StatusOK
	}
	out.Header().Set("Content-Type", "application/json")
	if !f.date.IsZero() {
		out.Header().Set("Date", f.date.Format(http.TimeFormat))
	}
	out.WriteHeader(status)
	if status != http.StatusOK {
		refusal := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(status), Message: "no"}
		err := json.NewEncoder(out).Encode(refusal)
		return out.Result(), err
	}
	body, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		f.Errorf("%s: %v", name, err)
	}
	_, _ = out.Write(body)
	return out.Result(), nil
}

func (f *fakeAPI) session(view planner.View) session {
	f.Helper()
	api, err := kubeconfig.Connect(&rest.Config{Host: "http://127.0.0.1:1", WrapTransport: func(http.RoundTripper) http.RoundTripper { return f }})
	if err != nil {
		f.Fatal(err)
	}
	c, err := newClient(api)
	if err != nil {
		f.Fatal(err)
	}
	return session{c, view}
}

func listOf(items string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ThingList, metadata: {resourceVersion: "1"}, items: [%s]}`, items)
}

// viewOf is that of a cluster which planctl installs at a version, or for "" of one with a kubeconfig.
func viewOf(version string, state providers.State) planner.View {
	record, cluster := new(providers.StoredRecord), &schema.Cluster{Name: "edge", Site: "east"}
	record.State = state
	if version != "" {
		cluster.OpenShift = &schema.OpenShift{Install: true, Version: version, BaseDomain: "example.com"}
	}
	return planner.View{Name: "edge", Cluster: cluster, Now: noon, Sites: []planner.SiteView{{Name: "east", Record: record}}}
}
