//go:build lab

package openstack

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/planctl/planctl/providers/openstack/internal/api"
)

func labGuestOptions() Options {
	options := labOptions()
	options.Transport = http.DefaultTransport
	return options
}

func TestLabLargeIgnition(t *testing.T) { testLargeIgnition(t, labGuestOptions()) }

func TestLabTokenReadsOneImage(t *testing.T) {
	testTokenReadsOneImage(t, labGuestOptions(), func(own *api.Session) []request {
		return []request{
			{"identity", "POST", "/OS-TRUST/trusts", fmt.Sprintf(`{"trust": {"trustor_user_id": %[1]q, "trustee_user_id": %[1]q, "impersonation": false}}`, own.User), 403},
			{"identity", "POST", "/users/" + own.User + "/credentials/OS-EC2", fmt.Sprintf(`{"tenant_id": %q}`, own.Project), 403},
			{"identity", "POST", "/credentials", fmt.Sprintf(`{"credential": {"user_id": %q, "type": "cert", "blob": "x"}}`, own.User), 403},
			{"identity", "GET", "/users/" + own.User, "", 200},
			{"identity", "GET", "/auth/projects", "", 200},
		}
	})
}

func TestLabLoginThatCannotMakeACredential(t *testing.T) {
	testLoginThatCannotMakeACredential(t, labGuestOptions())
}
