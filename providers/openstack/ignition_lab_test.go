//go:build lab

package openstack

import (
	"cmp"
	"net/http"
	"os"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
)

func TestLabLargeIgnition(t *testing.T) {
	env := clouds.FromFile(cmp.Or(os.Getenv("OS_CLIENT_CONFIG_FILE"), "/tmp/openstack-lab/clouds.yaml"))
	testLargeIgnition(t, Options{Env: env, Transport: http.DefaultTransport})
}
