//go:build lab

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedauthenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/test/e2e/harness"
	"github.com/planctl/planctl/test/e2e/player"
)

const openShiftSite = `package plans

fleet: name: "acme"
site: east: openstack: {cloud: "lab", externalNetwork: "public"}
`

const clusterPage = "/?cluster=edge"

var registryLogin = base64.StdEncoding.EncodeToString([]byte("ops:the-registry-password"))

// An openShiftFleet is a repository with the cluster edge, the daemon that follows it, and the player on its VMs.
type openShiftFleet struct {
	t          *testing.T
	project    *harness.Project
	player     *player.Player
	installer  installertest.Program
	shell      *harness.Shell
	repository *harness.Repository
	daemon     *harness.Daemon
	// flags give a command the age key and the secrets.
	flags []string

	commit string
	pushed time.Time
	// played is how much of the time since then the player has taken, mostly to start the API server.
	played time.Duration
}

func newSandboxFleet(t *testing.T) *openShiftFleet {
	project := harness.SandboxProject(t)
	return newOpenShiftFleet(t, project, project.Tap.UserData)
}

func newOpenShiftFleet(t *testing.T, project *harness.Project, userDataOf func(harness.Object) []byte) *openShiftFleet {
	f := &openShiftFleet{t: t, project: project, player: player.New(t, project, userDataOf), shell: project.Shell()}
	f.shell.Env = append(f.shell.Env, "HTTPS_PROXY="+f.player.Proxy.String())

	home := harness.NewShell(t)
	key, installers := filepath.Join(home.Dir, "planctl.key"), filepath.Join(home.Dir, "installers")
	home.Planctl(0, "keygen", "--out", key)
	pullSecret := home.Write("secrets/pull-secret.json", fmt.Sprintf(`{"auths": {"quay.io": {"auth": %q}}}`, registryLogin))
	f.flags = []string{"--age-key", key, "--secrets-dir", filepath.Dir(pullSecret)}
	var err error
	f.installer, err = installertest.Install(installers, "4.22.3")
	f.must(err)

	f.repository = f.shell.NewRepository()
	f.shell.Write("fleet.cue", openShiftSite)
	f.repository.Push("Start the fleet")
	f.daemon = f.shell.Serve(append([]string{"--repo", f.repository.URL, "--interval", "1s", "--installers", installers}, f.flags...)...)
	return f
}

func (f *openShiftFleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// push makes these the plans of edge.
func (f *openShiftFleet) push(message string, plans ...string) {
	f.t.Helper()
	f.t.Log(message)
	f.shell.Write("edge.cue", "package plans\n\n"+strings.Join(plans, "\n"))
	f.commit = f.repository.Push(message)
	f.pushed, f.played = time.Now(), 0
}

func (f *openShiftFleet) planctl(status int, args ...string) string {
	f.t.Helper()
	return f.shell.Planctl(status, append(args, f.flags...)...).Stdout
}

func (f *openShiftFleet) status() harness.Cluster { return f.daemon.Document().Cluster("edge") }

func (f *openShiftFleet) get(path string) string {
	f.t.Helper()
	body, err := f.daemon.Get(path)
	f.must(err)
	return string(body)
}

// await lets the player run until try returns nil.
func (f *openShiftFleet) await(what string, try func() error) {
	f.t.Helper()
	harness.Eventually(f.t, what, func() error {
		began := time.Now()
		stuck := f.player.Step()
		f.played += time.Since(began)
		if err := try(); err != nil {
			return errors.Join(err, stuck, fmt.Errorf("the daemon shows %+v", f.status()))
		}
		return nil
	})
}

// awaitStatus returns the first status that passes a check.
func (f *openShiftFleet) awaitStatus(what string, holds func(harness.Cluster) bool) (status harness.Cluster) {
	f.t.Helper()
	f.await(what, func() error {
		if status = f.status(); !holds(status) {
			return errors.New("it has not come")
		}
		return nil
	})
	return status
}

// awaitHold waits until an action, given as "VERB KIND NAME" or as the end of that, is held with a code.
func (f *openShiftFleet) awaitHold(action, code string) (status harness.Cluster, held harness.Action) {
	f.t.Helper()
	status = f.awaitStatus(action+" to be held for "+code, func(c harness.Cluster) bool {
		return slices.ContainsFunc(c.Actions, func(a harness.Action) bool {
			held = a
			return strings.HasSuffix(a.Verb+" "+a.Kind+" "+a.Name, action) && a.HoldCode == code
		})
	})
	return status, held
}

func (f *openShiftFleet) awaitConverged() harness.Cluster {
	f.t.Helper()
	return f.awaitStatus("edge to converge", func(c harness.Cluster) bool { return c.Condition == "converged" && c.Commit == f.commit })
}

// awaitBootstrap returns the cluster that a bootstrap node starts. It is another than the last.
func (f *openShiftFleet) awaitBootstrap(last *player.Cluster) (cluster *player.Cluster) {
	f.t.Helper()
	f.await("a bootstrap node", func() error {
		clusters := f.player.Clusters()
		if len(clusters) != 1 || clusters[0] == last {
			return fmt.Errorf("the player has %d clusters, and not just a new one", len(clusters))
		}
		cluster = clusters[0]
		return nil
	})
	return cluster
}

// finishInstall plays the rest of an install without a stop.
func (f *openShiftFleet) finishInstall(cluster *player.Cluster) {
	f.t.Helper()
	f.await("the voters", cluster.CompleteBootstrap)
	f.must(cluster.RemoveBootstrapMember())
	f.await("the workers", cluster.CompleteInstall)
	f.awaitConverged()
}

// kubeconfig returns what planctl prints, with the way to the player.
func (f *openShiftFleet) kubeconfig(flags ...string) *rest.Config {
	f.t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(f.planctl(0, append([]string{"kubeconfig", "edge"}, flags...)...)))
	f.must(err)
	config.Proxy = http.ProxyURL(f.player.Proxy)
	return config
}

// whoAmI returns whom the API server takes a kubeconfig for.
func (f *openShiftFleet) whoAmI(config *rest.Config) (string, error) {
	client, err := typedauthenticationv1.NewForConfig(config)
	if err != nil {
		return "", err
	}
	review, err := client.SelfSubjectReviews().Create(f.t.Context(), new(authenticationv1.SelfSubjectReview), metav1.CreateOptions{})
	return review.Status.UserInfo.Username, err
}

func (f *openShiftFleet) expectUser(config *rest.Config, want string) {
	f.t.Helper()
	user, err := f.whoAmI(config)
	f.must(err)
	equal(f.t, "the kubeconfig's user", user, want)
}

// stop ends the daemon, whose log must have no error and none of these secrets.
func (f *openShiftFleet) stop(secrets ...string) {
	f.t.Helper()
	shown := f.get(clusterPage) + f.get("/api/v1/clusters") + f.get("/metrics")
	f.daemon.Stop()
	for _, unwanted := range append(secrets, "level=ERROR", "PRIVATE KEY", registryLogin) {
		if strings.Contains(shown+f.daemon.Log(), unwanted) {
			f.t.Errorf("the daemon has shown or logged %q", unwanted)
		}
	}
}
