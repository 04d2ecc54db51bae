package kubeconfig

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestASignersRefusalEndsTheRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprint(out, `{"metadata": {"name": "planctl-x"}, "status": {"conditions": [{"type": "Failed", "status": "True", "message": "invalid usage"}]}}`)
	}))
	defer server.Close()
	config, err := Request(t.Context(), &rest.Config{Host: server.URL}, "dana", nil, time.Hour)
	if config != nil || !strings.Contains(fmt.Sprint(err), `refuses the request planctl-x: "invalid usage"`) {
		t.Errorf("got %v", err)
	}
}
