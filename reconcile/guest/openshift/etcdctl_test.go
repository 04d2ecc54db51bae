package openshift

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gorilla/websocket"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
)

// A removal that only seemed to succeed would let a voter's VM go while it is still a member.
func TestOnlyTheKubeletsStatusMakesASuccess(t *testing.T) {
	for status, succeeds := range map[string]bool{`{"status": "Success"}`: true, `{"status": "Failure"}`: false, "": false} {
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			conn, err := (&websocket.Upgrader{Subprotocols: []string{"v4.channel.k8s.io"}}).Upgrade(out, r, nil)
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.WriteMessage(websocket.BinaryMessage, append([]byte{statusChannel}, status...))
			_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
		}))
		t.Cleanup(server.Close)
		api, err := kubeconfig.Connect(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		c, err := newClient(api)
		if err != nil {
			t.Fatal(err)
		}
		_, err = etcdctl{c, "etcd-0"}.exec(t.Context(), []string{"etcdctl"})
		if (err == nil) != succeeds {
			t.Errorf("the status %q gives %v", status, err)
		}
	}
}
