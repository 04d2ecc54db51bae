package load

import (
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeReadiness(p *setPlan) {
	// The cluster's is decoded even where the set has its own, so that its faults are found.
	p.set.Ready = p.readinessOf(p.parent.field.Get("ready"))
	if own := p.field.Get("ready"); own.Stated() {
		p.set.Ready = p.readinessOf(own)
	}
}

func (p *setPlan) readinessOf(field *fields.Field) schema.Readiness {
	ready := schema.Readiness{Check: schema.CheckRunning, Stated: field.Stated(), Timeout: field.Get("timeout").Duration()}
	if field.Text() == string(schema.CheckKubernetes) || field.Get("kubernetes").Bool() || !field.Stated() && p.parent.cluster.HasAPI() {
		p.parent.needKubeconfig(field)
		ready.Check, ready.Stated = schema.CheckKubernetes, true
		// These never become Kubernetes nodes, so a check that is the whole cluster's passes them by.
		if !p.set.Role.Joins() && field != p.field.Get("ready") {
			ready.Check, ready.Stated = schema.CheckRunning, false
		}
	}
	if !field.IsStruct() {
		return ready
	}
	exactlyOne(field, "tcp", "http", "kubernetes")
	if field.Get("kubernetes").Stated() {
		return ready
	}
	ready.Check = schema.CheckTCP
	ready.Probe = schema.Probe{Port: field.Get("tcp").Int(), Floating: field.Get("address").Text() == "floating"}
	if http := field.Get("http"); http.Stated() {
		ready.Check = schema.CheckHTTP
		ready.Probe.Port = http.Get("port").Int()
		ready.Probe.Path = http.Get("path").Text()
		ready.Probe.HTTPS = http.Get("scheme").Text() == "https"
		ready.Probe.Insecure = http.Get("insecure").Bool()
	}
	return ready
}

// requireKubernetesReadiness refuses any other check for the Nodes of a cluster that planctl installs.
func requireKubernetesReadiness(p *setPlan) {
	if p.set.Role == "" || !p.set.Role.Joins() || p.set.Ready.Check == schema.CheckKubernetes {
		return
	}
	ready := p.field.Get("ready")
	if !ready.Stated() {
		ready = p.parent.field.Get("ready")
	}
	ready.Errorf(`would count a node as ready that has not joined, and a rollout would then delete those that have; remove it, or write {kubernetes: true, timeout: "30m"}`)
}
