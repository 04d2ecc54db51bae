package daemon

import (
	"net/http"
	"testing"
)

func TestTargetsNeedTheTokenAndAFleet(t *testing.T) {
	get := "GET http://" + exposed(t, Exposure{TokenFile: write(t, t.TempDir(), "token", "one")}) + "/api/v1/targets"
	answers(t, http.DefaultClient, 401, get, "")
	answers(t, http.DefaultClient, 503, get, "", "Authorization", "Bearer one")
	answers(t, http.DefaultClient, 400, get+"?port=ssh", "", "Authorization", "Bearer one")
}
