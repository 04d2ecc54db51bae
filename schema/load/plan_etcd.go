package load

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeEtcd(p *clusterPlan) {
	field := p.field.Get("etcd")
	if !field.IsStruct() {
		return
	}
	etcd := &schema.Etcd{
		ClientPort: field.Get("clientPort").Int(),
		PeerPort:   field.Get("peerPort").Int(),
		Floating:   field.Get("address").Text() == "floating",
		PeerDomain: strings.ToLower(field.Get("peerDomain").Text()),
		TLS:        p.etcdTLS(field.Get("tls")),
	}
	peerTLS := field.Get("peerTLS")
	etcd.PeerTLS = peerTLS.Bool() || !peerTLS.Stated() && etcd.TLS != nil
	if etcd.ClientPort == etcd.PeerPort && field.WellFormed() {
		field.Errorf("has port %d for both clients and peers; change clientPort or peerPort", etcd.PeerPort)
	}
	p.cluster.Etcd = etcd
}

func (p *clusterPlan) etcdTLS(field *fields.Field) *schema.EtcdTLS {
	if !field.IsStruct() {
		return nil
	}
	cert, key := field.Get("cert"), field.Get("key")
	t := &schema.EtcdTLS{CA: p.file(field.Get("ca")), Cert: p.file(cert), Key: p.file(key), ServerName: field.Get("serverName").Text()}
	p.warnIfUnencrypted(key, t.Key)
	unavailable := func(file *schema.File) bool { return file != nil && !file.Available() }
	switch {
	case cert.Stated() != key.Stated():
		field.Errorf("has only one of cert and key; state both, or neither")
	case t.CA == nil || (t.Cert == nil) != (t.Key == nil) || slices.ContainsFunc([]*schema.File{t.CA, t.Cert, t.Key}, unavailable):
	default:
		if _, err := t.Config(); err != nil {
			p.fileFault(field)("%v", err)
		}
	}
	return t
}

// checkEtcd also makes etcd the readiness check of the voters that have no other.
func checkEtcd(p *clusterPlan) {
	etcd, field := p.cluster.Etcd, p.field.Get("etcd")
	if etcd == nil {
		return
	}
	if p.field.Get("assets").Stated() && p.firstSet(schema.RoleEtcd) == nil {
		field.Errorf("is for a plain etcd, and OpenShift's operator runs this one; remove the block")
	}
	if p.lacks(p.can.AddressBeforeBoot) && p.cluster.Network.Existing != "" && !field.Get("peerDomain").Stated() {
		field.Get("peerDomain").Errorf("is missing, and on an existing %s network no address is known before a node boots; name the domain in which your DNS has the nodes", p.can.Provider)
	}
	for _, item := range field.Get("endpoints").Items() {
		if !slices.ContainsFunc(p.cluster.Sets, func(s *schema.NodeSet) bool {
			return s.Voter && item.Name == p.cluster.NodeName(s, schema.NodeIndex(item.Name))
		}) {
			item.Errorf("is no voter's name; write one that planctl render shows")
		}
		if etcd.Endpoints == nil {
			etcd.Endpoints = map[string]string{}
		}
		etcd.Endpoints[item.Name] = item.Text()
	}
	for _, s := range p.sets {
		if !s.set.Voter {
			continue
		}
		if !s.set.Ready.Stated {
			s.set.Ready.Check, s.set.Ready.Stated = schema.CheckEtcd, true
		}
		if etcd.Floating && !s.field.Get("floatingIP").Stated() {
			field.Get("address").Errorf(`is "floating", and set %s has no floating IPs; give it floatingIP: true`, s.set.Name)
		}
	}
}
