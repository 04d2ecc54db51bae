package harness

import (
	"encoding/json"
	"fmt"
	"maps"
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
	shell := NewShell(t)
	ruleFiles, err := json.Marshal(rules)
	check(t, err)
	config := shell.Write("prometheus.yml", fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: %s
scrape_configs:
  - job_name: planctl
    static_configs: [{targets: [%q]}]
`, ruleFiles, target))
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
