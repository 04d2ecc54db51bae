package metrics

import "github.com/planctl/planctl/reconcile/planner"

var (
	usedCores  = gauge("used_cores", "The cores of the cluster's VMs on a site. No series while that is unknown.", "cluster", "site")
	usedMemory = gauge("used_memory_bytes", "The memory of the cluster's VMs on a site. No series while that is unknown.", "cluster", "site")
	usedDisk   = gauge("used_disk_bytes", "The size of the cluster's disks on a site, retained ones too. No series while that is unknown.", "cluster", "site")
)

func (s *scrape) addUsage(plan planner.Plan) {
	for _, usage := range plan.Usage {
		add := func(of series, total planner.Total, unit int) {
			if n, known := total.Value(); known {
				s.add(of, n*unit, plan.Cluster, usage.Site)
			}
		}
		add(usedCores, usage.Now.Cores, 1)
		add(usedMemory, usage.Now.MemoryMiB, 1<<20)
		add(usedDisk, usage.Now.DiskGiB, 1<<30)
	}
}
