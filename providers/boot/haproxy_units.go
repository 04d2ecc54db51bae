package boot

import (
	_ "embed"
	"fmt"

	"github.com/planctl/planctl/schema"
)

const (
	proxyConfigPath  = "/etc/haproxy/haproxy.cfg"
	feedScriptPath   = "/etc/haproxy/members.sh"
	searchScriptPath = "/etc/haproxy/search.sh"
	searchEnvPath    = "/run/haproxy.env"
)

//go:embed haproxy_members.sh
var feedScript string

//go:embed haproxy_search.sh
var searchScript string

// proxyUnit takes the place of the package's own unit, if there is one.
const proxyUnit = `[Unit]
Description=HAProxy, the cluster's endpoint
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
%sRestart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
`

// The container is root only so that it may bind ports 80 and 443.
const containerService = `ExecStart=/usr/bin/podman run --rm --replace --name haproxy --network host%s \
  --user 0 --cap-drop all --cap-add net_bind_service --volume /etc/haproxy:/etc/haproxy:ro,z \
  --entrypoint haproxy %s -W -db -f ` + proxyConfigPath + `
ExecReload=/usr/bin/podman kill --signal USR2 haproxy
ExecStop=/usr/bin/podman stop --ignore haproxy
`

// SELinux, where there is one, would keep HAProxy to the ports of the web. The time is for the install.
const packagedService = `ExecStartPre=-+/usr/sbin/setsebool haproxy_connect_any on
ExecStart=/usr/sbin/haproxy -Ws -f ` + proxyConfigPath + `
ExecReload=/bin/sh -c 'kill -USR2 $MAINPID'
Type=notify
KillMode=mixed
TimeoutStartSec=15min
CapabilityBoundingSet=CAP_NET_BIND_SERVICE
ProtectSystem=strict
ProtectHome=yes
`

const feedUnit = `[Unit]
Description=Keep HAProxy's members current
After=haproxy.service

[Service]
ExecStart=/bin/bash -c 'while true; do bash ` + feedScriptPath + ` %s ` + proxyConfigPath + ` systemctl reload haproxy; sleep 5; done'
Restart=always

[Install]
WantedBy=multi-user.target
`

// filesAndUnits returns what runs HAProxy on a node. A feed needs awk, and curl unless that can be installed.
func (p proxy) filesAndUnits() ([]schema.NodeFile, []schema.Unit, error) {
	config, err := p.config()
	if err != nil {
		return nil, nil, err
	}
	files := []schema.NodeFile{generatedFile(proxyConfigPath, 0o644, config)}
	if p.usesSearchDomain() {
		files = append(files, generatedFile(searchScriptPath, 0o755, searchScript))
	}
	service := p.containerService()
	if p.Packaged {
		files, service = append(files, installer()), p.packagedService()
	}
	units := []schema.Unit{generatedService("haproxy.service", fmt.Sprintf(proxyUnit, service))}
	if p.FeedURL != "" {
		files = append(files, generatedFile(feedScriptPath, 0o755, feedScript))
		units = append(units, generatedService("haproxy-members.service", fmt.Sprintf(feedUnit, p.FeedURL)))
	}
	return files, units, nil
}

const searchCommand = "/bin/bash " + searchScriptPath + " /etc/resolv.conf " + searchEnvPath

func (p proxy) containerService() string {
	if p.usesSearchDomain() {
		return "ExecStartPre=" + searchCommand + "\n" + fmt.Sprintf(containerService, " --env-file "+searchEnvPath, p.Image)
	}
	return fmt.Sprintf(containerService, "", p.Image)
}

// packagedService puts a + before each command that needs all of root's rights.
func (p proxy) packagedService() string {
	before := "ExecStartPre=+/bin/bash " + installerPath + " haproxy\n"
	if p.FeedURL != "" {
		before += "ExecStartPre=+/bin/bash " + installerPath + " curl\n"
	}
	if p.usesSearchDomain() {
		before += "ExecStartPre=+" + searchCommand + "\nEnvironmentFile=-" + searchEnvPath + "\n"
	}
	return before + packagedService
}
