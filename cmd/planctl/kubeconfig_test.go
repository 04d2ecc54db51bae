package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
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

// started CLUSTER KEYFILE ADDRESS stores the keys and the record that a cluster of plans/ has once planctl has
// installed it. It makes no VM. For OpenShift, the address "served" is that of an API with the ingress CA.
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
	address := args[2]
	if cluster.InstallsOpenShift() {
		assets, served := serveOpenShift(ts, keys.PKI.CA)
		keys, address = clusterkeys.Keys{Assets: assets}, strings.Replace(address, "served", served, 1)
	}
	sealed, err := clusterkeys.Keyring{AgeKey: ageKey, Fleet: fleet.Name, Cluster: cluster.Name, Recipients: fleet.Recipients}.Seal(keys, nil)
	ts.Check(err)
	key := providers.Key{Kind: providers.KindKeys, Name: cluster.Name + "-keys-1"}
	object, err := site.Create(ctx, providers.Resource{Key: key, Mark: providers.Mark{Fleet: fleet.Name, Cluster: cluster.Name}, Spec: sealedKeys(sealed)}, nil)
	ts.Check(err)

	record := providers.Record{Fleet: fleet.Name, Cluster: cluster.Name}
	record.Keys = providers.KeysReference{Name: key.Name, ID: object.ID, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(sealed)))}
	record.API = providers.API{Internal: netip.MustParseAddrPort("127.0.0.1:2"), Public: netip.MustParseAddrPort(address)}
	record.Kubeadm.Initialized = cluster.Kubeadm != nil
	_, err = site.SwapRecord(ctx, nil, record)
	ts.Check(err)
}

// serveOpenShift starts an API that publishes one CA as that of the ingress, and signs with it whatever it is asked for.
// So a signed certificate passes the command credential only if the kubeconfig has the ingress CA.
func serveOpenShift(ts *testscript.TestScript, ca clusterkeys.Pair) (assets *clusterkeys.Assets, address string) {
	var request certificatesv1.CertificateSigningRequest
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/openshift-config-managed/configmaps/default-ingress-cert") {
			_ = json.NewEncoder(out).Encode(corev1.ConfigMap{Data: map[string]string{"ca-bundle.crt": ca.Public}})
			return
		}
		if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&request) == nil {
			request.Name, request.Status.Certificate = "request", signRequest(ca, request.Spec)
		}
		_ = json.NewEncoder(out).Encode(request)
	}))
	ts.Defer(server.Close)
	// The server's certificate is for *.example.com.
	text, err := kubeconfig.Write("admin", &rest.Config{Host: "https://api.example.com:6443", BearerToken: "installers", TLSClientConfig: rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}})
	ts.Check(err)
	return &clusterkeys.Assets{InfraID: "infra", Kubeconfig: string(text), KubeadminPassword: "aaaaa-bbbbb-ccccc-ddddd"}, server.Listener.Addr().String()
}

// signRequest returns nil if it cannot.
func signRequest(ca clusterkeys.Pair, spec certificatesv1.CertificateSigningRequestSpec) []byte {
	block, _ := pem.Decode(spec.Request)
	asked, askedErr := x509.ParseCertificateRequest(block.Bytes)
	signer, signerErr := tls.X509KeyPair([]byte(ca.Public), []byte(ca.Private))
	if askedErr != nil || signerErr != nil {
		return nil
	}
	template := &x509.Certificate{Subject: asked.Subject, NotAfter: time.Now().Add(time.Duration(*spec.ExpirationSeconds) * time.Second)}
	signed, _ := x509.CreateCertificate(rand.Reader, template, signer.Leaf, asked.PublicKey, signer.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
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
