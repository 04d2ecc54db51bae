package boot

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/netip"

	"github.com/planctl/planctl/schema"
)

const (
	healthScriptPath = kubeadmFolder + "/healthy.sh"
	// etcdHealthPort is where kubeadm has etcd answer in plain HTTP, on loopback.
	etcdHealthPort = 2381
)

//go:embed kubeadm_healthy.sh
var healthScript string

// The check adds weight and takes no node out, so that the address is up during kubeadm init, and
// stays with some node while all are unwell. Among equals it stays where it is.
const keepalivedConfig = `# Written by planctl.
global_defs {
  vrrp_version 3
  script_user root
  enable_script_security
  vrrp_garp_master_refresh 60
}

vrrp_script healthy {
  script "/bin/bash %s %s %d %d"
  interval 3
  timeout 5
  fall 2
  rise 2
  weight 50
  init_fail
}

vrrp_instance api {
  state BACKUP
  interface @PLANCTL_DEVICE@
  virtual_router_id %d
  priority 100
  advert_int 1
  virtual_ipaddress {
    %s
  }
  track_script {
    healthy
  }
}
`

// keepalivedFiles returns what a ctlplane needs to hold the endpoint's address.
func keepalivedFiles(vip netip.Addr, apiPort int) []schema.NodeFile {
	loopback := "127.0.0.1"
	if vip.Is6() {
		loopback = "::1"
	}
	// VRRP has no router 0.
	router := cmp.Or(vip.As16()[15], 255)
	config := fmt.Sprintf(keepalivedConfig, healthScriptPath, loopback, apiPort, etcdHealthPort, router, vip)
	return []schema.NodeFile{kubeadmFile("keepalived.conf", config), generatedFile(healthScriptPath, 0o600, healthScript), installer()}
}
