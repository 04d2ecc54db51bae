package harness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Document is the JSON of diff, sync, status and the daemon's API.
type Document struct {
	Clusters []Cluster
	Errors   []string
}

// A Cluster is one cluster of a Document.
type Cluster struct {
	Name, Condition, Commit, Digest string
	Actions                         []Action
	Errors, Notes                   []string
	// The rest is only in a status.
	Nodes []struct {
		Name               string
		Addresses          []string
		CertificateExpires time.Time
	}
	Quorum    struct{ Ready int }
	OpenShift struct {
		Phase, Version, Target, Detail string
		Operators                      []struct{ Name, Message string }
	}
}

// An Action is one of a Cluster's.
type Action struct {
	Verb, Kind, Name, Reason, Held, HoldCode string
	Loses                                    []string
}

// Holds reports whether an action is held with this code.
func (c Cluster) Holds(code string) bool {
	return slices.ContainsFunc(c.Actions, func(a Action) bool { return a.HoldCode == code })
}

// Cluster returns the cluster of this name, or one with no condition.
func (d Document) Cluster(name string) Cluster {
	for _, cluster := range d.Clusters {
		if cluster.Name == name {
			return cluster
		}
	}
	return Cluster{Name: name}
}

// Digests returns what --approve takes to approve all that waits.
func (d Document) Digests() string {
	var digests []string
	for _, cluster := range d.Clusters {
		if cluster.Digest != "" {
			digests = append(digests, cluster.Digest)
		}
	}
	return strings.Join(digests, ",")
}

// Document is Planctl with -o json.
func (s *Shell) Document(status int, args ...string) (document Document) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.Planctl(status, append(args, "-o", "json")...).Stdout), &document))
	return document
}

// A Daemon is a running planctl serve.
type Daemon struct {
	*Server
	shell *Shell
}

// Serve starts planctl serve with these flags, on a free port.
func (s *Shell) Serve(flags ...string) *Daemon {
	s.t.Helper()
	args := append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)
	return &Daemon{shell: s, Server: s.start(regexp.MustCompile(`msg=serving address=(\S+) `), binary, args...)}
}

// Document returns what the daemon shows now.
func (d *Daemon) Document() (document Document) {
	d.t.Helper()
	body, err := d.Get("/api/v1/clusters")
	check(d.t, err)
	check(d.t, json.Unmarshal(body, &document))
	return document
}

// Reached returns nil if the daemon shows a cluster in this condition, having converged at this commit.
func (d *Daemon) Reached(name, condition, commit string) error {
	d.t.Helper()
	document := d.Document()
	if cluster := document.Cluster(name); cluster.Condition != condition || cluster.Commit != commit {
		return fmt.Errorf("the daemon shows %+v, with the errors %q", cluster, document.Errors)
	}
	return nil
}

// Await waits until Reached holds.
func (d *Daemon) Await(name, condition, commit string) {
	d.t.Helper()
	Eventually(d.t, fmt.Sprintf("%s to be %s at %.7s", name, condition, commit), func() error {
		return d.Reached(name, condition, commit)
	})
}

// CheckMetrics ends the test unless promtool accepts what the daemon serves now.
func (d *Daemon) CheckMetrics() {
	d.t.Helper()
	metrics, err := d.Get("/metrics")
	check(d.t, err)
	d.shell.pipe(string(metrics), 0, "promtool", "check", "metrics")
}
