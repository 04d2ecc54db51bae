package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"
)

// Prometheus is a real Prometheus server.
type Prometheus struct{ *Server }

// StartPrometheus starts the prometheus on PATH, which scrapes target every second, and
// evaluates the rules of these files as often.
func StartPrometheus(t *testing.T, target string, rules ...string) Prometheus {
	t.Helper()
	ruleFiles, err := json.Marshal(rules)
	check(t, err)
	return startPrometheus(t, fmt.Sprintf(`rule_files: %s
scrape_configs:
  - job_name: planctl
    static_configs: [{targets: [%q]}]
`, ruleFiles, target))
}

// StartDiscovery starts a Prometheus that asks a URL for its targets every second, with the token in a file.
// Their addresses may be somebody else's, so it scrapes an exporter of the test's own in place of each. The
// label discovered has the address, and each label __meta_planctl_NAME stays as NAME.
func StartDiscovery(t *testing.T, source, tokenFile string) Prometheus {
	t.Helper()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	}))
	t.Cleanup(exporter.Close)
	return startPrometheus(t, fmt.Sprintf(`scrape_configs:
  - job_name: nodes
    http_sd_configs: [{url: %q, refresh_interval: 1s, authorization: {type: Bearer, credentials_file: %q}}]
    relabel_configs:
      - {action: labelmap, regex: __meta_planctl_(.+)}
      - {source_labels: [__address__], target_label: discovered}
      - {target_label: __address__, replacement: %q}
`, source, tokenFile, exporter.Listener.Addr()))
}

func startPrometheus(t *testing.T, settings string) Prometheus {
	t.Helper()
	shell := NewShell(t)
	config := shell.Write("prometheus.yml", "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"+settings)
	return Prometheus{shell.start(regexp.MustCompile(`msg="Listening on" address=(\S+)\s`), "prometheus",
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", "127.0.0.1:0")}
}

// Query returns the value of each series that a query finds, by one of its labels.
func (p Prometheus) Query(query, label string) (map[string]float64, error) {
	p.t.Helper()
	body, err := p.Get("/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil, err
	}
	var reply struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.Number // the time and the value
			}
		}
	}
	check(p.t, json.Unmarshal(body, &reply))
	values := map[string]float64{}
	for _, series := range reply.Data.Result {
		key := series.Metric[label]
		if _, seen := values[key]; seen {
			return nil, fmt.Errorf("several series have %s=%q", label, key)
		}
		values[key], err = series.Value[1].Float64()
		check(p.t, err)
	}
	return values, nil
}

// Targets returns one label of each target that is scraped now, by another label.
func (p Prometheus) Targets(by, label string) map[string]string {
	p.t.Helper()
	body, err := p.Get("/api/v1/targets")
	check(p.t, err)
	var reply struct {
		Data struct {
			ActiveTargets []struct{ Labels map[string]string }
		}
	}
	check(p.t, json.Unmarshal(body, &reply))
	targets := map[string]string{}
	for _, target := range reply.Data.ActiveTargets {
		targets[target.Labels[by]] = target.Labels[label]
	}
	return targets
}

// Await waits until Query gives exactly these values.
func (p Prometheus) Await(query, label string, want map[string]float64) {
	p.t.Helper()
	Eventually(p.t, query, func() error {
		got, err := p.Query(query, label)
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	})
}
