package haproxy

import (
	_ "embed"
	"fmt"

	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/schema"
)

const (
	configPath = "/etc/haproxy/haproxy.cfg"
	scriptPath = "/etc/haproxy/members.sh"
)

//go:embed members.sh
var script string

// The container is root only so that it may bind ports 80 and 443.
const proxyUnit = `[Unit]
Description=HAProxy, the cluster's endpoint
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/podman run --rm --replace --name haproxy --network host \
  --user 0 --cap-drop all --cap-add net_bind_service --volume /etc/haproxy:/etc/haproxy:ro,z \
  --entrypoint haproxy %s -W -db -f ` + configPath + `
ExecReload=/usr/bin/podman kill --signal USR2 haproxy
ExecStop=/usr/bin/podman stop --ignore haproxy
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
`

const feedUnit = `[Unit]
Description=Keep HAProxy's members current
After=haproxy.service

[Service]
ExecStart=/bin/bash -c 'while true; do bash ` + scriptPath + ` %s ` + configPath + ` systemctl reload haproxy; sleep 5; done'
Restart=always

[Install]
WantedBy=multi-user.target
`

// AddTo returns a node's config with HAProxy. The image must have Podman and, for a Feed, curl and awk.
func (p Proxy) AddTo(node boot.Node) (boot.Node, error) {
	config, err := p.Config()
	if err != nil {
		return node, err
	}
	files := []schema.NodeFile{boot.File(configPath, 0o644, config)}
	units := []schema.Unit{boot.Service("haproxy.service", fmt.Sprintf(proxyUnit, p.Image))}
	if p.Feed != "" {
		files = append(files, boot.File(scriptPath, 0o755, script))
		units = append(units, boot.Service("haproxy-members.service", fmt.Sprintf(feedUnit, p.Feed)))
	}
	return node.With(files, units), nil
}
