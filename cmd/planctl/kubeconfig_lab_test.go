//go:build lab

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedauthenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/planctl/planctl/internal/kubetest"
)

// TestLabKubeconfig asks a real API server whom it takes each printed kubeconfig for.
func TestLabKubeconfig(t *testing.T) {
	api := kubetest.Start(t)
	api.RunControllers(t, "csrsigning")
	whoami := func(ts *testscript.TestScript, _ bool, _ []string) {
		client, err := typedauthenticationv1.NewForConfig(printedConfig(ts))
		ts.Check(err)
		review, err := client.SelfSubjectReviews().Create(t.Context(), new(authenticationv1.SelfSubjectReview), metav1.CreateOptions{})
		ts.Check(err)
		fmt.Fprintln(ts.Stdout(), review.Status.UserInfo.Username, slices.Sorted(slices.Values(review.Status.UserInfo.Groups)))
	}
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", "lab", "kubeconfig.txtar")},
		Setup: func(env *testscript.Env) error {
			env.Setenv("API", strings.TrimPrefix(api.URL, "https://"))
			if err := os.WriteFile(filepath.Join(env.WorkDir, "plans", "kubeconfig"), api.Kubeconfig(), 0o600); err != nil {
				return err
			}
			return withAuthority(api.Authority)(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "agekey": agekey, "started": started, "credential": credential, "whoami": whoami,
		},
	})
}
