package openstack

import (
	"context"
	"fmt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// The quotas, as costs and shortfalls name them.
const (
	quotaInstances = "instances"
	quotaCores     = "cores"
	quotaRAM       = "ram (MiB)"
	quotaNetworks  = "networks"
	quotaSubnets   = "subnets"
	quotaPorts     = "ports"
	quotaVolumes   = "volumes"
	quotaGigabytes = "gigabytes"
)

// A limit names the two numbers by which Nova or Cinder tells of a quota.
type limit struct{ quota, most, used string }

var (
	computeLimits = []limit{
		{quotaInstances, "maxTotalInstances", "totalInstancesUsed"},
		{quotaCores, "maxTotalCores", "totalCoresUsed"},
		{quotaRAM, "maxTotalRAMSize", "totalRAMUsed"},
	}
	volumeLimits = []limit{
		{quotaVolumes, "maxTotalVolumes", "totalVolumesUsed"},
		{quotaGigabytes, "maxTotalVolumeGigabytes", "totalGigabytesUsed"},
	}
	// networkQuotas is by Neutron's name for each.
	networkQuotas = map[string]string{
		"network": quotaNetworks,
		"subnet":  quotaSubnets,
		"port":    quotaPorts,
	}
)

func one(quota string) []providers.Amount { return []providers.Amount{{Quota: quota, N: 1}} }

func (s *survey) readLimits(ctx context.Context, service api.Service, limits []limit) error {
	var reply struct {
		Limits struct{ Absolute map[string]int }
	}
	if err := s.client.Get(ctx, service.At("limits"), &reply); err != nil {
		return s.doWithoutQuota(ctx, service, err)
	}
	for _, l := range limits {
		if most, told := reply.Limits.Absolute[l.most]; told {
			s.addFree(l.quota, most, reply.Limits.Absolute[l.used])
		}
	}
	return nil
}

func (s *survey) readComputeQuota(ctx context.Context) error {
	return s.readLimits(ctx, api.Nova, computeLimits)
}

func (s *survey) readNetworkQuota(ctx context.Context) error {
	var reply struct {
		Quota map[string]struct{ Limit, Used, Reserved int }
	}
	if err := s.client.Get(ctx, api.Neutron.At("quotas", s.session.Project, "details"), &reply); err != nil {
		return s.doWithoutQuota(ctx, api.Neutron, err)
	}
	for name, quota := range networkQuotas {
		if detail, told := reply.Quota[name]; told {
			s.addFree(quota, detail.Limit, detail.Used+detail.Reserved)
		}
	}
	return nil
}

// doWithoutQuota turns the failure into a warning, unless the observation itself has ended.
func (s *survey) doWithoutQuota(ctx context.Context, service api.Service, err error) error {
	if ctx.Err() != nil {
		return err
	}
	s.warn(fmt.Sprintf("the quota of %s is not checked, as it cannot be read: %v", service.Name, err))
	return nil
}

func (s *survey) addFree(quota string, most, used int) {
	if most < 0 {
		return // unlimited
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, providers.Amount{Quota: quota, N: max(most-used, 0)})
}
