package boot

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func cloudInitSet(own string) *schema.NodeSet {
	set := &schema.NodeSet{Machine: schema.Machine{Boot: schema.BootCloudInit}}
	if own != "" {
		set.Machine.CloudInit = schema.NewFile("user.yaml", []byte(own))
	}
	return set
}

// userDataOf returns the user data of a node, and the size that a diff takes it to have.
func userDataOf(t *testing.T, cluster *schema.Cluster, site Site, node providers.Intent) (string, int) {
	t.Helper()
	cluster.Sets = append(cluster.Sets, node.Set)
	config, size := NewBuilder(providers.Request{Cluster: cluster}, site).Prepare(&providers.Resource{}, node)
	data, err := config.Render(nil)
	if err != nil || data.Format != schema.BootCloudInit {
		t.Fatal(data, err)
	}
	return string(data.Bytes), size
}

func demandAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("the user data lacks %q:\n%s", want, text)
		}
	}
}

func TestCloudInitCarriesThePlanAndTheMemberFile(t *testing.T) {
	set := cloudInitSet("#cloud-config\nruncmd: [mine]\n")
	set.Machine.SSHKeys = []string{"ssh-ed25519 KEY"}
	set.Machine.Units = []schema.Unit{{Name: "etcd.service", DropIn: "a.conf", Content: schema.NewFile("a", []byte("[Service]\r\n")), Enabled: new(true)}}
	cluster := &schema.Cluster{Etcd: &schema.Etcd{PeerDomain: "example.com"}}
	text, _ := userDataOf(t, cluster, Site{}, providers.Intent{Name: "db-0", Set: set, Peers: []string{"db-0"}})
	demandAll(t, text, "runcmd: [mine]", `hostname: "db-0"`, "ssh-ed25519 KEY", MemberFile, `ETCD_NAME=db-0\n`,
		"/etc/systemd/system/etcd.service.d/a.conf", `"[Service]\n"`, "restart --no-block -- 'etcd.service'", providers.JoinFailed)
}

func TestAnLBNodeWithCloudInitRunsThePackage(t *testing.T) {
	lb := providers.Intent{Name: "edge-lb-0", Set: cloudInitSet("")}
	lb.Set.Proxy = true
	for site, want := range map[*Site][]string{
		{FeedURL: "http://127.0.0.1/feed"}: {installerPath + " curl", "'haproxy.service' 'haproxy-members.service'"},
		{}:                                 {"ExecStartPre=+" + searchCommand, "EnvironmentFile=-" + searchEnvPath},
	} {
		text, _ := userDataOf(t, testCluster(), *site, lb)
		demandAll(t, text, append(want, `path: "`+installerPath, installerPath+" haproxy", "ExecStart=/usr/sbin/haproxy ")...)
		if strings.Contains(text, "podman") {
			t.Errorf("the node needs Podman:\n%s", text)
		}
	}
}

func TestTheSizeOfCloudInitIsWhatIsSent(t *testing.T) {
	set := cloudInitSet("#!/bin/sh\n" + strings.Repeat("echo "+rand.Text()+"\n", 5000))
	text, size := userDataOf(t, testCluster(), Site{}, providers.Intent{Name: "a", Set: set})
	if size != len(text) || size > schema.MaxInlineIgnition {
		t.Errorf("%d bytes are sent, and %d were planned", len(text), size)
	}
}

func TestCloudInitThatCannotBeUsedHoldsTheNode(t *testing.T) {
	node := providers.Intent{Set: cloudInitSet("runcmd: []")}
	if got := Check(node, time.Time{}).Fault; !strings.HasPrefix(got, "user.yaml is no cloud-config") {
		t.Errorf("the fault is %q", got)
	}
	node.Set.Machine.CloudInit = &schema.File{Unavailable: "it needs a key"}
	equal(t, "status", Check(node, time.Time{}), Status{Blocked: "it needs a key"})
}
