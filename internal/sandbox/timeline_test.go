package sandbox_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
)

func TestSkippedTimeShowsInRepliesAndEndsBuilds(t *testing.T) {
	simulate(t, func(c *client) {
		id := c.boot("a")
		c.cloud.SkipTime(time.Minute)
		equal(c, "status", c.get(id).Status, "ACTIVE")
		reply := httptest.NewRecorder()
		c.cloud.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, sandbox.URL+"/identity/v3", nil))
		equal(c, "date", reply.Header().Get("Date"), time.Now().Add(time.Minute).UTC().Format(http.TimeFormat))
	})
}
