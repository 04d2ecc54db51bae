package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema/load"
)

// sealedKeys are a providers.KeysSpec.
type sealedKeys string

func (sealedKeys) Kind() providers.Kind    { return providers.KindKeys }
func (k sealedKeys) Seal() (string, error) { return string(k), nil }

// withAuthority is setUp for scripts whose kubeadm clusters have this CA.
func withAuthority(ca *kubetest.Authority) func(*testscript.Env) error {
	return func(env *testscript.Env) error {
		env.Values["authority"] = clusterkeys.Pair{Public: string(ca.Cert), Private: string(ca.Key)}
		return setUp(env)
	}
}

// started CLUSTER KEYFILE ADDRESS stores the keys and the record that a kubeadm cluster of plans/ has once it runs. It makes no VM.
func started(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	fleet := new(load.Loader).Load(ctx, load.Source{FS: os.DirFS(ts.MkAbs("plans")), Dir: "."})
	cluster := fleet.Cluster(args[0])
	if cluster == nil {
		ts.Fatalf("%v", fleet.Errors())
	}
	site, err := openstack.New(fleet.Sites[cluster.Site], openstack.Options{Env: clouds.FromYAML(sandbox.CloudsYAML(ts.Getenv("SANDBOX")))})
	ts.Check(err)
	defer site.Close()
	_, err = site.Observe(ctx, providers.Scope{Fleet: fleet.Name})
	ts.Check(err)

	ageKey, err := secrets.ReadKey(ts.MkAbs(args[1]))
	ts.Check(err)
	keys := clusterkeys.New()
	keys.PKI = &clusterkeys.PKI{CA: ts.Value("authority").(clusterkeys.Pair)}
	worldOf(ts).tokens.Store(keys.Seed, true)
	worldOf(ts).tokens.Store(keys.PKI.CA.Private, true)
	sealed, err := clusterkeys.Keyring{AgeKey: ageKey, Fleet: fleet.Name, Cluster: cluster.Name, Recipients: fleet.Recipients}.Seal(keys, nil)
	ts.Check(err)
	key := providers.Key{Kind: providers.KindKeys, Name: cluster.Name + "-keys-1"}
	object, err := site.Create(ctx, providers.Resource{Key: key, Mark: providers.Mark{Fleet: fleet.Name, Cluster: cluster.Name}, Spec: sealedKeys(sealed)}, nil)
	ts.Check(err)

	record := providers.Record{Fleet: fleet.Name, Cluster: cluster.Name}
	record.Keys = providers.KeysReference{Name: key.Name, ID: object.ID, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(sealed)))}
	record.API = providers.API{Internal: netip.MustParseAddrPort("127.0.0.1:2"), Public: netip.MustParseAddrPort(args[2])}
	record.Kubeadm.Initialized = true
	_, err = site.SwapRecord(ctx, nil, record)
	ts.Check(err)
}

// printedConfig reads the kubeconfig that was just printed, as kubectl would.
func printedConfig(ts *testscript.TestScript) *rest.Config {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(ts.ReadFile("stdout")))
	ts.Check(err)
	return config
}

// credential checks the certificate of the kubeconfig that was just printed against its CA, and prints its user, groups and life.
func credential(ts *testscript.TestScript, _ bool, _ []string) {
	config := printedConfig(ts)
	pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
	ts.Check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CAData)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	ts.Check(err)
	subject := pair.Leaf.Subject
	fmt.Fprintln(ts.Stdout(), subject.CommonName, slices.Sorted(slices.Values(subject.Organization)), time.Until(pair.Leaf.NotAfter).Round(time.Hour))
}
