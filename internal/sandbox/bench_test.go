package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/planctl/planctl/internal/sandbox"
)

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		sandbox.New(sandbox.Options{})
	}
}

// BenchmarkFleet creates servers with their ports, lists them and deletes
// them. The time includes gophercloud's share.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				cloud := sandbox.New(sandbox.Options{BuildTime: -1, DeleteTime: -1})
				for _, quota := range []string{"instances", "cores", "ram"} {
					cloud.SetQuota(sandbox.Project, quota, -1)
				}
				c := connect(b, cloud, must(logIn(b, cloud.Transport(), sandbox.URL, sandbox.Project, "lab")))
				for i := range size {
					c.boot(fmt.Sprint("n", i))
				}
				for _, s := range must(c.list()) {
					equal(b, "delete", servers.Delete(b.Context(), c.nova, s.ID).Err, nil)
				}
				equal(b, "left", len(cloud.Servers()), 0)
			}
		})
	}
}
