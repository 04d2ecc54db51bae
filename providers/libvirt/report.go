package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// A console's log is costly to read, and also holds what earlier VMs of the name have said. So a node
// that joins a kubeadm cluster has a small raw disk, at whose start it says why it could not.

const (
	// No disk of a plan has a hyphen in its name.
	reportSerial = "planctl-report"
	reportBytes  = 64 << 10
	// reportLimit is how much of it is read.
	reportLimit = 4 << 10
)

var _ providers.JoinReporter = (*provider)(nil)

// ReadJoinReport implements providers.JoinReporter. A VM without a report has nothing to say.
func (p *provider) ReadJoinReport(ctx context.Context, vm providers.Object) (string, error) {
	// Only hanging up ends a read that takes too long, or has libvirtd close the volume's file.
	own := p.client.Another()
	defer own.Close()
	var content bytes.Buffer
	err := own.Do(ctx, func(l *virt.Libvirt) error {
		d, err := ownDomain(l, vm)
		if err != nil {
			return err
		}
		in, err := readPool(l, d.mark.Pool)
		if err != nil {
			return err
		}
		volume, err := l.StorageVolLookupByKey(path.Join(in.dir, d.mark.volume(reportPart)))
		if err != nil {
			return rpc.UnlessAbsent(err)
		}
		return l.StorageVolDownload(volume, &content, 0, reportLimit, 0)
	})
	if err != nil {
		return "", fmt.Errorf("reading the report of %s: %w", vm.Name, err)
	}
	text, _, _ := strings.Cut(content.String(), "\x00")
	return text, nil
}

func attachReport(d *libvirtxml.Domain, file string) {
	d.Devices.Disks = append(d.Devices.Disks, rawDisk(len(d.Devices.Disks), reportSerial, file))
}
