package load

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/schema"
)

// A kubeadmSetting is one of a cluster's Settings.
type kubeadmSetting struct {
	field string
	excerpt
	// shown is true for a value of the plan itself. One from a file may be a secret.
	shown bool
}

func planSetting(field, value string) kubeadmSetting {
	return kubeadmSetting{field, excerpt{text: value}, true}
}

// covered returns the setting as a part of an input.
func (s kubeadmSetting) covered() excerpt {
	if s.text != "" {
		s.text = fmt.Sprintf("%s %q\n", s.field, s.text)
	}
	return s.excerpt
}

// kubeadmSettings returns all that kubeadm keeps for the whole cluster.
func kubeadmSettings(p *clusterPlan, version string, parts kubeadmconfig.Parts) []kubeadmSetting {
	c, k := p.cluster, p.cluster.Kubeadm
	list := func(items any) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ", ") }
	settings := []kubeadmSetting{
		planSetting(schema.SettingVersion, version),
		planSetting(schema.SettingCertSANs, list(c.CertSANs())),
		planSetting(schema.SettingRepository, k.ImageRepository),
		{field: schema.SettingCluster, excerpt: p.configPart(parts.Cluster)},
		{field: schema.SettingKubelet, excerpt: p.configPart(parts.Kubelet)},
		{field: schema.SettingDNS, excerpt: p.configPart(parts.DNS)},
		{field: schema.SettingProxy, excerpt: p.configPart(parts.Proxy)},

		planSetting("kubeadm.podCIDR", list(k.PodCIDRs)),
		planSetting("kubeadm.serviceCIDR", list(k.ServiceCIDRs)),
		planSetting("kubeadm.cloudProvider", p.at("kubeadm.cloudProvider").Text()),
		planSetting("loadBalancer.kind", string(c.LoadBalancer.Kind)),
		planSetting("ports.api", strconv.Itoa(c.Ports.API)),
		{field: "kubeadm.patches for corednsdeployment", excerpt: p.patches[kubeadmconfig.WholeCluster]},
	}
	for _, part := range parts.Fixed {
		settings = append(settings, kubeadmSetting{field: "kubeadm.config's " + part.Name, excerpt: p.configPart(part.Text)})
	}
	return settings
}

func (p *clusterPlan) configPart(text string) excerpt { return p.config.and(excerpt{text: text}) }

// fingerprintKubeadm gives the cluster its Settings, and each set that joins the input "kubeadm", which covers
// what its nodes read. A ctlplane's InitInput has the rest, so that a mended plan replaces a first node that failed.
func fingerprintKubeadm(p *clusterPlan) {
	k, ctlplanes := p.cluster.Kubeadm, p.firstSet(schema.RoleCtlplane)
	if ctlplanes == nil {
		return
	}
	parts := p.documents.Parts()
	forAll := p.configPart(parts.Join).and(p.patches[kubeadmconfig.EveryNode])
	forVoters := p.configPart(parts.VoterJoin).and(p.patches[kubeadmconfig.ControlPlane])
	forInit := p.configPart(parts.Init)
	for _, setting := range kubeadmSettings(p, ctlplanes.set.Machine.KubernetesVersion, parts) {
		if !setting.unread {
			k.Settings = append(k.Settings, schema.Input{Field: setting.field, Value: ctlplanes.settingValue(setting)})
		}
		switch setting.field {
		case schema.SettingVersion:
			// It is an input of its own.
		case schema.SettingKubelet:
			forAll = forAll.and(setting.covered())
		case schema.SettingCluster, schema.SettingCertSANs, schema.SettingRepository:
			forVoters = forVoters.and(setting.covered())
		default:
			forInit = forInit.and(setting.covered())
		}
	}

	for _, set := range p.joiners() {
		covered := forAll
		if set.set.Voter {
			covered = covered.and(forVoters)
		}
		set.addInput(schema.Input{Field: "kubeadm", Value: set.hashExcerpt(covered)})
		if set.set.Role == schema.RoleCtlplane {
			set.addInput(schema.Input{Field: schema.InitInput, Value: set.hashExcerpt(forInit)})
		}
		machine := &set.set.Machine
		machine.PublicHash = hashParts(append([]string{machine.PublicHash, p.field.Get("kubeadm").Digest()}, p.publicHashes...))
	}
}

func (p *setPlan) settingValue(s kubeadmSetting) string {
	const longestValue = 100
	if s.shown && s.text != "" && len(s.text) <= longestValue {
		return s.text
	}
	return p.hashExcerpt(s.excerpt)
}

func (p *setPlan) hashExcerpt(e excerpt) string {
	switch {
	case e.unread:
		return unknown
	case e.text == "":
		return schema.Undeclared
	}
	return p.hashed(e.text)
}
