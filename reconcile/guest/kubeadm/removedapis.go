package kubeadm

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const (
	// deprecatedMetric has a line for each deprecated API that this very server has been asked for since it started.
	deprecatedMetric = "apiserver_requested_deprecated_apis"
	// removedRefresh is how long an answer serves. The metrics are megabytes, and an upgrade may wait for days.
	removedRefresh = 5 * time.Minute
	longestLine    = 1 << 20
)

// inspectRemovedAPIs returns nil unless the plan is a minor ahead of the record.
func (s session) inspectRemovedAPIs(ctx context.Context, nodes guest.Nodes) *planner.RemovedAPIs {
	from, started := schema.ParseKubernetesVersion(s.view.State().Kubeadm.Settings.Value(schema.SettingVersion))
	to, planned := plannedVersion(s.view.Cluster)
	if !started || !planned || to.MinorsAhead(from) <= 0 {
		return nil
	}
	found := &planner.RemovedAPIs{Read: s.view.Now, Upgrade: [2]schema.KubernetesVersion{from, to}}
	if last := s.view.Guest.RemovedAPIs; last != nil && last.Err == nil && last.Upgrade == found.Upgrade && s.isRecent(last.Read, removedRefresh) {
		return last
	}
	voters := s.servingVoters(nodes)
	if len(voters) == 0 {
		found.Err = errors.New("no ctlplane is ready")
	}
	names, errs := askEach(voters, func(vm providers.Object) ([]string, error) {
		metrics, err := s.apiServers().Metrics(ctx, vm)
		if err != nil {
			return nil, err
		}
		defer metrics.Close()
		return removedAPIs(metrics, from, to)
	})
	found.Names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		found.Err = fmt.Errorf("the API server on %s cannot be asked: %s", voters[i].Name, kubeconfig.Outage(errs[i]))
	}
	return found
}

// removedAPIs reads an API server's metrics, and returns the used APIs that go after one minor, and by another.
func removedAPIs(metrics io.Reader, from, to schema.KubernetesVersion) (names []string, err error) {
	lines, fromAPIServer := bufio.NewScanner(metrics), false
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		fromAPIServer = fromAPIServer || bytes.HasPrefix(lines.Bytes(), []byte("apiserver_"))
		if !bytes.HasPrefix(lines.Bytes(), []byte(deprecatedMetric+"{")) {
			continue
		}
		name, removal, err := parseDeprecated(lines.Text())
		if err != nil {
			return nil, cmp.Or(lines.Err(), err)
		}
		if removal.MinorsAhead(from) > 0 && removal.MinorsAhead(to) <= 0 {
			names = append(names, name)
		}
	}
	if lines.Err() == nil && !fromAPIServer {
		return nil, errors.New("its answer has none of an API server's metrics")
	}
	return names, lines.Err()
}

var (
	deprecatedLine = regexp.MustCompile(`^\w+\{(\w+="(\\.|[^"\\])*",?)+\} `)
	metricLabel    = regexp.MustCompile(`(\w+)="((?:\\.|[^"\\])*)"`)
	apiName        = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
)

// parseDeprecated returns the API of one line, and the release that drops it. That is zero where none is planned.
func parseDeprecated(line string) (name string, removal schema.KubernetesVersion, err error) {
	labels := map[string]string{}
	for _, pair := range metricLabel.FindAllStringSubmatch(deprecatedLine.FindString(line), -1) {
		labels[pair[1]] = pair[2]
	}
	release, stated := labels["removed_release"]
	removal, ok := schema.ParseKubernetesVersion(release + ".0")
	name = strings.TrimSuffix(labels["resource"]+"."+labels["version"]+"."+labels["group"], ".")
	if !stated || release != "" && !ok || !apiName.MatchString(name) {
		return "", removal, fmt.Errorf("its metrics have a line that planctl cannot read: %.200q", line)
	}
	return name, removal, nil
}
