package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/planctl/planctl/internal/sandbox"
)

const createServer = `^POST .*/servers$`

func TestFaultBeforeOrAfterEffect(t *testing.T) {
	for _, fault := range []sandbox.Fault{
		{Status: 503}, {Status: 403}, {Drop: true}, {Status: 503, AfterEffect: true}, {Drop: true, AfterEffect: true},
	} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			simulate(t, func(c *client) {
				c.cloud.Intercept(sandbox.Times(1, createServer, fault))
				_, err := c.bootOn("a", c.port())
				if fault.Drop {
					equal(c, "dropped", errors.Is(err, io.ErrUnexpectedEOF), true)
				} else {
					c.wantStatus(err, fault.Status)
				}
				equal(c, "server made", len(c.cloud.Servers()) == 1, fault.AfterEffect)
				equal(c, "logged status", c.cloud.Writes()[1].Status, fault.Status)
				_, err = c.bootOn("b", c.port())
				equal(c, "second create", err, nil)
			})
		})
	}
}

func TestRateLimitSaysWhenToRetry(t *testing.T) {
	simulate(t, func(c *client) {
		remove := c.cloud.Intercept(sandbox.Always(`/servers`, sandbox.Fault{Status: 429, RetryAfter: 1500 * time.Millisecond}))
		_, err := c.list()
		c.wantStatus(err, 429)
		refusal, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
		equal(c, "Retry-After", refusal.ResponseHeader.Get("Retry-After"), "2")
		equal(c, "Date", refusal.ResponseHeader.Get("Date"), time.Now().UTC().Format(http.TimeFormat))
		remove()
		_, err = c.list()
		equal(c, "after removal", err, nil)
	})
}

func TestClientGivesUpOnSlowRequest(t *testing.T) {
	for _, afterEffect := range []bool{false, true} {
		simulate(t, func(c *client) {
			id := c.boot("a")
			c.cloud.Intercept(sandbox.Always(`^DELETE`, sandbox.Fault{Delay: time.Hour, AfterEffect: afterEffect}))
			ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
			defer cancel()
			equal(c, "timed out", errors.Is(servers.Delete(ctx, c.nova, id).Err, context.DeadlineExceeded), true)
			equal(c, "deleted", len(c.cloud.Servers()) == 0, afterEffect)
		})
	}
}

func TestHookSeesBodyAndMayUseTheCloud(t *testing.T) {
	simulate(t, func(c *client) {
		id := c.boot("a")
		c.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
			if string(r.Body) == `{"os-stop":null}` {
				equal(c, "drift", c.cloud.DeleteServer("a"), nil)
			}
			return sandbox.Fault{}
		})
		c.wantStatus(servers.Stop(c.Context(), c.nova, id).Err, 404)
	})
}

func TestTokens(t *testing.T) {
	simulate(t, func(c *client) {
		for _, expire := range []func(){c.cloud.ExpireTokens, func() { time.Sleep(time.Hour) }} {
			expire()
			c.cloud.ResetRequests()
			must(c.list())
			equal(c, "requests", fmt.Sprint(statuses(c.cloud.Requests())), "[401 201 200]")
			equal(c, "writes", len(c.cloud.Writes()), 0)
		}
		c.cloud.Intercept(sandbox.Always(`/compute/`, sandbox.Fault{Status: 401}))
		_, err := c.list()
		_, gaveUp := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err)
		equal(c, "gave up", gaveUp, true)

		_, err = logIn(c, c.cloud.Transport(), sandbox.URL, sandbox.Project, "wrong")
		c.wantStatus(err, 401)
	})
}

func statuses(requests []sandbox.Request) (all []int) {
	for _, r := range requests {
		all = append(all, r.Status)
	}
	return all
}

func TestOverSocketsWithConcurrentClients(t *testing.T) {
	cloud := sandbox.New(sandbox.Options{})
	proxy := httptest.NewServer(cloud)
	defer proxy.Close()
	c := connect(t, cloud, must(logIn(t, proxy.Client().Transport, proxy.URL, sandbox.Project, "lab")))
	cloud.Intercept(sandbox.Times(3, createServer, sandbox.Fault{Drop: true, AfterEffect: true}))
	failures := make(chan error, 10)
	var clients sync.WaitGroup
	for i := range 10 {
		clients.Go(func() {
			defer cloud.Intercept(func(sandbox.Request) sandbox.Fault { return sandbox.Fault{} })()
			cloud.SetQuirks(sandbox.Quirks{PageSize: 2})
			if _, err := c.bootOn(fmt.Sprint("n", i), c.port()); err != nil {
				failures <- err
			}
		})
	}
	clients.Wait()
	equal(t, "dropped replies", len(failures), 3)
	equal(t, "servers", len(must(c.list())), 10)
}
