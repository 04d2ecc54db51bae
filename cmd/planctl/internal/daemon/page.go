package daemon

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// pageHandler serves the status page: the fleet, or with ?cluster=NAME one cluster. It is one
// route with nothing outside it, so it works behind a proxy at any path. Its script only fetches it again.
func pageHandler(live func() report.Live, history func(cluster string) (report.History, error)) http.Handler {
	page := template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(pageCSS) },
		"script": func() template.JS { return template.JS(pageJS) },
	}).Parse(pageHTML))
	// Should any text ever escape the template, the browser still runs and loads nothing else.
	policy := "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; " +
		"style-src " + cspHash(pageCSS) + "; script-src " + cspHash(pageJS)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := newPageView(live(), r.URL.Query())
		if v.Cluster != nil {
			v.History, v.NoHistory = history(v.Name)
		}
		var body bytes.Buffer
		if err := page.Execute(&body, v); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if v.Name != "" && v.Cluster == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = body.WriteTo(w) // An error means that the client has gone.
	})
}

func cspHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
