package guest

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestProbes(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	routes.Handle("/moved", http.RedirectHandler("/readyz", http.StatusFound))
	port := func(server *httptest.Server) int {
		t.Cleanup(server.Close)
		return int(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())
	}
	plain, secure := port(httptest.NewServer(routes)), port(httptest.NewTLSServer(routes))
	// The servers listen on 127.0.0.1 alone.
	open, closed := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("::1")

	for name, c := range map[string]struct {
		check           schema.Check
		probe           schema.Probe
		fixed, floating netip.Addr
		want            string
	}{
		"open port":        {schema.CheckTCP, schema.Probe{Port: plain}, open, closed, "ready"},
		"closed port":      {schema.CheckTCP, schema.Probe{Port: plain}, closed, open, "unready"},
		"floating":         {schema.CheckTCP, schema.Probe{Port: plain, Floating: true}, closed, open, "ready"},
		"no floating IP":   {schema.CheckTCP, schema.Probe{Port: plain, Floating: true}, open, netip.Addr{}, "unknown"},
		"200":              {schema.CheckHTTP, schema.Probe{Port: plain, Path: "/readyz"}, open, closed, "ready"},
		"404":              {schema.CheckHTTP, schema.Probe{Port: plain, Path: "/"}, open, closed, "unready"},
		"redirect":         {schema.CheckHTTP, schema.Probe{Port: plain, Path: "/moved"}, open, closed, "unready"},
		"unknown CA":       {schema.CheckHTTP, schema.Probe{Port: secure, Path: "/readyz", HTTPS: true}, open, closed, "unready"},
		"any CA is wanted": {schema.CheckHTTP, schema.Probe{Port: secure, Path: "/readyz", HTTPS: true, Insecure: true}, open, closed, "ready"},
	} {
		vm := providers.Object{
			Key: providers.Key{Kind: providers.KindNode}, ID: "vm", Mark: providers.Mark{Set: "worker"},
			Phase: providers.Ready, Addresses: []netip.Addr{c.fixed}, Floating: c.floating,
		}
		set := &schema.NodeSet{Name: "worker", Ready: schema.Readiness{Check: c.check, Probe: c.probe}}
		view := planner.View{Cluster: &schema.Cluster{Sets: []*schema.NodeSet{set}}, Sites: []planner.SiteView{{Objects: []providers.Object{vm}}}}

		health, known := Checks{Probes{}}.Inspect(t.Context(), view).Health["vm"]
		got := map[bool]string{true: "ready", false: "unready"}[health.Ready]
		if !known {
			got = "unknown"
		}
		if got != c.want {
			t.Errorf("%s: the node is %s (%s), want %s", name, got, health.Detail, c.want)
		}
	}
}
