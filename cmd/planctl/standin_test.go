package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/installertest"
)

func standInOf(ts *testscript.TestScript, version string) installertest.Program {
	return installertest.Program(ts.MkAbs("installers/" + installertest.Name + "-" + version))
}

// installer VERSION VERB ARG... adds, steers or checks the stand-in of that version in installers/.
func standIn(ts *testscript.TestScript, _ bool, args []string) {
	version, verb, args := args[0], args[1], args[2:]
	program := standInOf(ts, version)
	switch verb {
	case "add": // sets $BUILD to the version of its RHCOS
		_, err := installertest.Install(ts.MkAbs("installers"), version)
		ts.Check(err)
		ts.Setenv("BUILD", installertest.BootImageOf(version, "openstack").Build)
	case "hang": // STEP
		ts.Check(program.Hang(args[0]))
	case "fail": // STEP MESSAGE
		ts.Check(program.Fail(args[0], args[1]))
	case "mend":
		ts.Check(program.Hang(""))
		ts.Check(program.Fail("", ""))
	case "begun": // COUNT: waits until so many runs have begun, and sets $FOLDER to that of the last
		eventually(ts, false, "^"+args[0]+"$", func() string { return strconv.Itoa(len(program.Runs("manifests"))) })
		runs := program.Runs("manifests")
		ts.Setenv("FOLDER", runs[len(runs)-1])
	case "ran": // COUNT: it has run so often, and no folder is left
		runs := program.Runs("manifests")
		if strconv.Itoa(len(runs)) != args[0] {
			ts.Fatalf("the installer has run %d times, want %s", len(runs), args[0])
		}
		for _, dir := range runs {
			if _, err := os.Stat(dir); err == nil {
				ts.Fatalf("%s is left", dir)
			}
		}
	default:
		ts.Fatalf("unknown: installer %s", verb)
	}
}

// installerSecrets returns the password and a piece of each private key that the stand-ins have made so far.
func installerSecrets(ts *testscript.TestScript) (secrets []string) {
	runs, _ := filepath.Glob(ts.MkAbs("installers/*.kept/*")) // The pattern is sound.
	for _, dir := range runs {
		found, known := worldOf(ts).secretsOfRun[dir]
		if !known {
			found = secretsOfRun(ts, dir)
			worldOf(ts).secretsOfRun[dir] = found
		}
		secrets = append(secrets, found...)
	}
	return secrets
}

func secretsOfRun(ts *testscript.TestScript, dir string) []string {
	b, err := installertest.ReadBootstrap([]byte(ts.ReadFile(filepath.Join(dir, "bootstrap.ign"))))
	ts.Check(err)
	admin, err := clientcmd.RESTConfigFromKubeConfig(b.Kubeconfig)
	ts.Check(err)
	b.Files["admin.key"] = admin.KeyData
	secrets := []string{ts.ReadFile(filepath.Join(dir, "auth", "kubeadmin-password"))}
	for name, content := range b.Files {
		if strings.HasSuffix(name, ".key") {
			secrets = append(secrets, strings.Split(string(content), "\n")[1]) // The private number is in the first line.
		}
	}
	return secrets
}

// bootstrap prints the version, and the path of each manifest, of the last config that a bootstrap node was given.
// It sets $PASSWORD to kubeadmin's of that run of the installer, and writes all the manifests into booted.yaml.
func bootstrap(ts *testscript.TestScript, _ bool, _ []string) {
	written, _ := worldOf(ts).noted()
	for _, body := range slices.Backward(written) {
		b, err := installertest.ReadBootstrap(body)
		if err != nil {
			continue
		}
		ts.Setenv("PASSWORD", ts.ReadFile(filepath.Join(standInOf(ts, b.Version).Kept(), b.InfraID, "auth", "kubeadmin-password")))
		fmt.Fprintln(ts.Stdout(), "version", b.Version)
		for _, name := range slices.Sorted(maps.Keys(b.Manifests)) {
			fmt.Fprintln(ts.Stdout(), name)
		}
		ts.Check(os.WriteFile(ts.MkAbs("booted.yaml"), bytes.Join(slices.Collect(maps.Values(b.Manifests)), []byte("\n---\n")), 0o600))
		return
	}
	ts.Fatalf("no node was given a bootstrap.ign")
}

// sealed fails if the cloud was ever sent the canary or a secret of the installer in the open, other than in one config for bootstrap.
func sealed(ts *testscript.TestScript, _ bool, _ []string) {
	written, _ := worldOf(ts).noted()
	secrets := append(installerSecrets(ts), canary)
	own := slices.IndexFunc(written, func(body []byte) bool {
		_, err := installertest.ReadBootstrap(body)
		return err == nil
	})
	for i, body := range written {
		if i != own {
			refuse(ts, string(unpacked(body)), secrets...)
		}
	}
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

// unpacked returns a text, followed by all that base64, gzip and data URLs hide in it.
func unpacked(text []byte) []byte {
	if reader, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
		text, _ = io.ReadAll(reader) // What has been read is enough.
	}
	if plain, err := url.PathUnescape(string(text)); err == nil {
		text = []byte(plain)
	}
	all := slices.Clone(text)
	for _, run := range base64Run.FindAll(text, -1) {
		if inner, err := base64.RawStdEncoding.DecodeString(string(run)); err == nil {
			all = append(all, unpacked(inner)...)
		}
	}
	return all
}

func post(ts *testscript.TestScript, service, path, body string) {
	ctx := context.Background()
	cloud, err := clouds.Load(clouds.FromFile(ts.Getenv("OS_CLIENT_CONFIG_FILE")), "sandbox", "")
	ts.Check(err)
	provider, err := openstack.AuthenticatedClient(ctx, cloud.Auth)
	ts.Check(err)
	open := map[string]func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error){
		"dns": openstack.NewDNSV2, "image": openstack.NewImageV2,
	}
	client, err := open[service](provider, gophercloud.EndpointOpts{})
	ts.Check(err)
	var created struct{ ID string }
	_, err = client.Post(ctx, client.ServiceURL(path), json.RawMessage(body), &created, nil) //nolint:bodyclose // gophercloud closes it.
	ts.Check(err)
	if service == "image" {
		_, err = client.Put(ctx, client.ServiceURL(path, created.ID, "file"), strings.NewReader("disk"), nil, &gophercloud.RequestOpts{ //nolint:bodyclose // The same.
			MoreHeaders: map[string]string{"Content-Type": "application/octet-stream"}, OkCodes: []int{http.StatusNoContent},
		})
		ts.Check(err)
	}
}
