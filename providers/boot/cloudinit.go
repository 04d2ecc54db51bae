package boot

import (
	"errors"
	"fmt"
	"time"

	"github.com/planctl/planctl/internal/cloudinit"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// filesAlarm reports where the script that joins would, as that is among the files.
const filesAlarm = `	line="` + providers.JoinFailed + `cloud-init did not write planctl's files; correct write_files in cloudInit"
	echo "$line"
	for device in /dev/console /dev/ttyS0 /dev/disk/by-id/virtio-planctl-report; do
		if [ -e $device ]; then echo "$line" >$device; fi
	done
	sync
`

// cloudInitEncoder writes a MIME message, and compresses one that Nova would not take otherwise.
type cloudInitEncoder struct{}

func (cloudInitEncoder) encode(c Config) ([]byte, error) {
	data := &cloudinit.UserData{HostName: c.hostName, SSHKeys: c.sshKeys, Alarm: filesAlarm}
	if c.base != nil {
		text, err := c.base.Bytes()
		if err != nil {
			return nil, err
		}
		if data.Source, err = cloudinit.Parse(text); err != nil {
			return nil, fmt.Errorf("%s %w", c.base, err)
		}
	}
	if err := schema.AddToConfig(data, c.files, c.units); err != nil {
		return nil, err
	}
	return data.Bytes(schema.MaxInlineIgnition)
}

func (e cloudInitEncoder) check(c Config, _ time.Time) Status {
	encoded, err := e.encode(c)
	if err != nil {
		return Status{Fault: err.Error()}
	}
	return Status{Size: len(encoded)}
}

// pointer fails, as cloud-init's #include sends no header.
func (cloudInitEncoder) pointer(Config, []byte, Remote) ([]byte, error) {
	return nil, errors.New("is compressed already; shorten cloudInit, files or units")
}
