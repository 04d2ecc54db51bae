package kubernetes

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An install is an OpenShift cluster of one VM that planctl installs, and an API with no objects.
type install struct {
	*testing.T
	view   planner.View
	state  *providers.State
	check  *Check
	server *httptest.Server
	// serverName is the one that was last asked for.
	serverName atomic.Pointer[string]
}

func newInstall(t *testing.T) *install {
	in := &install{T: t, check: &Check{Distributions: []guest.Distribution{openshift.Distribution{}}}}
	in.server = httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		in.serverName.Store(&r.TLS.ServerName)
		switch path.Base(r.URL.Path) {
		case "nodes", "certificatesigningrequests", "storageclasses":
			out.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(out, `{"metadata": {"resourceVersion": "1"}}`)
		default:
			http.NotFound(out, r)
		}
	}))
	in.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	in.server.StartTLS()
	t.Cleanup(in.server.Close)

	record := new(providers.StoredRecord)
	in.state = &record.State
	in.state.API.Public = netip.MustParseAddrPort(in.server.Listener.Addr().String())
	in.view = planner.View{
		Fleet: &schema.Fleet{Name: "acme"}, Name: "edge", Now: time.Now(), AgeKey: newAgeKey(t),
		Cluster: &schema.Cluster{Name: "edge", Site: "east", OpenShift: &schema.OpenShift{Install: true, Version: "4.22.3", BaseDomain: "changed.test"}},
		Sites: []planner.SiteView{{Name: "east", Record: record, Objects: []providers.Object{
			{Key: providers.Key{Kind: providers.KindKeys}, ID: "keys"},
			{Key: providers.Key{Kind: providers.KindNode, Name: "edge-ctlplane-0"}, ID: "vm", Phase: providers.Ready, Mark: providers.Mark{Role: schema.RoleCtlplane}},
		}}},
	}
	in.seal("https://api.example.com:6443", in.ca()) // The server's certificate is for *.example.com.
	return in
}

func newAgeKey(t *testing.T) *secrets.Key {
	t.Helper()
	file := filepath.Join(t.TempDir(), "age.key")
	if _, err := secrets.Generate(file); err != nil {
		t.Fatal(err)
	}
	key, err := secrets.ReadKey(file)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func (in *install) ca() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: in.server.Certificate().Raw})
}

// seal gives the cluster keys with a kubeconfig.
func (in *install) seal(server string, ca []byte) {
	in.Helper()
	text, err := kubeconfig.Write("admin", &rest.Config{Host: server, BearerToken: "token", TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	if err != nil {
		in.Fatal(err)
	}
	keys := clusterkeys.Keys{Assets: &clusterkeys.Assets{InfraID: "edge-abcde", Kubeconfig: string(text)}}
	sealed, err := clusterkeys.Keyring{AgeKey: in.view.AgeKey, Fleet: "acme", Cluster: "edge"}.Seal(keys, nil)
	if err != nil {
		in.Fatal(err)
	}
	in.view.Sites[0].Objects[0].Sealed = sealed
	in.state.Keys = providers.KeysReference{ID: "keys", Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(sealed)))}
}

func (in *install) inspect() planner.GuestState {
	in.serverName.Store(nil)
	return guest.Checks{in.check}.Inspect(in.Context(), in.view)
}

// hasInstaller is a check that comes earlier.
type hasInstaller struct{ guest.Check }

func (hasInstaller) Inspect(context.Context, planner.View) func(*planner.GuestState) {
	return func(state *planner.GuestState) { state.Installer = new(planner.Installer) }
}

func TestAnInstallIsEnteredAtItsAddressWithKeysThatAreOpenedOnce(t *testing.T) {
	in := newInstall(t)
	found := guest.Checks{hasInstaller{in.check}, in.check}.Inspect(t.Context(), in.view)
	if found.ClusterVersion == nil || found.Installer == nil || *in.serverName.Load() != "api-int.example.com" {
		t.Fatalf("found %+v", found)
	}
	in.view.Sites[0].Objects[0].Sealed = ""
	if found := in.inspect(); found.ClusterVersion == nil {
		t.Errorf("the keys are opened again: %v", found.Unchecked)
	}

	in.state.API = providers.API{}
	in.seal(in.server.URL, in.ca())
	if found := in.inspect(); found.ClusterVersion == nil || *in.serverName.Load() != "" {
		t.Errorf("without an address: found %+v", found)
	}
}

func TestThePlansKubeconfigWinsOverTheInstallers(t *testing.T) {
	in := newInstall(t)
	own, err := kubeconfig.Write("own", &rest.Config{Host: in.server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: in.ca(), ServerName: "own.example.com"}})
	if err != nil {
		t.Fatal(err)
	}
	in.view.Cluster.Kubeconfig = schema.NewFile("own", own)
	if found := in.inspect(); found.ClusterVersion == nil || *in.serverName.Load() != "own.example.com" {
		t.Errorf("found %+v", found)
	}
}

func TestOnlyAnInstallWithoutNodesOrAnAbandonedOneHasNothingToDrain(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*install)
		held   bool
	}{
		"only an lb node": {func(in *install) {
			in.view.Sites[0].Objects[1].Mark.Role, in.state.Keys = schema.RoleLB, providers.KeysReference{}
		}, false},
		"tried again":     {func(in *install) { in.state.Install.Retrying = true }, false},
		"its record lost": {func(in *install) { in.view.Sites[0].Record = nil }, true},
		"with no age key": {func(in *install) { in.view.AgeKey = nil }, true},
	} {
		in := newInstall(t)
		c.change(in)
		found := in.inspect()
		if held := len(found.Workloads["vm"].Drain) > 0; held != c.held || len(found.Unchecked) > 0 != c.held || len(found.Errors) > 0 || in.serverName.Load() != nil {
			t.Errorf("%s: found %+v", name, found)
		}
	}
}

func TestAWrongCertificateIsAnErrorOnlyAfterTheInstall(t *testing.T) {
	in := newInstall(t)
	in.seal("https://api.example.com:6443", kubetest.NewAuthority(t).Cert)
	if found := in.inspect(); len(found.Errors) > 0 || !strings.Contains(fmt.Sprint(found.Notes), "is not ready yet: tls:") || len(found.Workloads["vm"].Drain) == 0 {
		t.Errorf("during the install: found %+v", found)
	}
	in.state.Install.Complete = true
	if found := in.inspect(); !strings.Contains(fmt.Sprint(found.Errors), "TLS fails") {
		t.Errorf("after the install: found %+v", found)
	}
}

func TestManifestsAndClassesWaitForTheInstall(t *testing.T) {
	in := newInstall(t)
	in.view.Cluster.Kubernetes = schema.Kubernetes{PostInstall: []schema.Manifest{{Path: "app"}}, Storage: &schema.Storage{VolumeTypes: []string{"fast"}}}
	in.view.Sites[0].Expander, in.state.Formed = oneVolumeType{}, true
	holds := func() (all []string) {
		for _, a := range in.inspect().Actions {
			if all = append(all, fmt.Sprint(a.Verb, " ", a.Name)); a.Hold != nil {
				all = append(all, string(a.Hold.Code))
			}
		}
		return all
	}
	if got := fmt.Sprint(holds()); got != "[create fast turn create app turn]" {
		t.Errorf("during the install: %s", got)
	}
	in.state.Install.Complete = true
	if got := fmt.Sprint(holds()); got != "[create fast create app]" {
		t.Errorf("after the install: %s", got)
	}
	in.state.Install.Complete = false
	in.server.Close()
	if got := fmt.Sprint(holds()); got != "[create edge turn create app turn]" {
		t.Errorf("while the install's API is down: %s", got)
	}
}

type oneVolumeType struct{ providers.Expander }

func (oneVolumeType) VolumeTypes() []string { return []string{"fast"} }
