//go:build lab

package daemon

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

func TestLabPageInChromium(t *testing.T) {
	var live atomic.Pointer[report.Live]
	live.Store(new(largeFleet()))
	page := pageHandler(func() report.Live { return *live.Load() }, oddHistory)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path != "/behind/a/proxy/":
			t.Errorf("the page asks for %s", r.URL)
		case password != "token":
			w.Header().Set("WWW-Authenticate", `Basic realm="planctl"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			page.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	const rows, fits = `$$(".clusters tbody tr").length`, `document.documentElement.scrollWidth <= 360`

	b := newBrowser(t)
	b.call("Emulation.setDeviceMetricsOverride", `{"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true}`)
	b.call("Page.navigate", `{"url": %q}`, strings.Replace(server.URL, "//", "//anyone:token@", 1)+"/behind/a/proxy/")
	b.await(rows+` + " " + document.readyState`, `"100 complete"`)
	b.await(fits, "true")
	for scheme, colour := range map[string]string{"light": `"rgb(245, 246, 248)"`, "dark": `"rgb(15, 19, 25)"`} {
		b.call("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme)
		b.await(`getComputedStyle(document.body).backgroundColor`, colour)
	}

	// The filter reaches past the first rows, and stays in use while the page changes.
	b.eval(`$("input").focus()`)
	b.call("Input.insertText", `{"text": "shop-99"}`)
	b.await(rows, "3")
	b.call("Input.insertText", `{"text": "2"}`)
	b.await(rows, "1")
	b.await(`location.search`, `"?q=shop-992"`)

	// An odd name leads to its cluster, and stays text.
	b.eval(`location.search = "q=onerror"`)
	b.await(`$(".clusters tbody a").textContent.includes("onerror")`, "true")
	b.eval(`$(".clusters tbody a").click()`)
	b.await(`$("h1").textContent.includes("<img") && document.images.length == 0 && document.readyState == "complete"`, "true")
	b.await(fits, "true")

	next := largeFleet()
	next.Fleet = "renamed"
	live.Store(&next)
	b.await(`$("#fleet").textContent`, `"renamed"`)

	server.Close()
	b.eval(`refresh()`)
	b.await(`!$("#stale").hidden && $("#stale").textContent.includes("does not answer")`, "true")
}
