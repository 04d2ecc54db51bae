package libvirt

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// libvirt reads a file for a client only as a volume. So for the moment of a read, the log's folder
// is a transient pool. All readers share it, and each removes it: one that finds it gone tries again,
// and one that was killed leaves it to the next.

const (
	logPoolPrefix = "planctl-logs-"
	// logTries is how often a read may lose its pool to another reader, or its file to a rotation.
	logTries = 20
	// logReadLimit also bounds the wait after Ctrl-C.
	logReadLimit = time.Minute
	// readsPerConnection bounds the files that libvirtd keeps open, as only hanging up closes those of downloads.
	readsPerConnection = 30
)

var errRotated = errors.New("the log was rotated while it was read")

// A logConnection carries one read at a time, as a stream has to be alone on its connection.
type logConnection struct {
	mu     sync.Mutex
	client *rpc.Client
	reads  int
}

var _ providers.Console = (*provider)(nil)

// ReadConsole implements providers.Console. The log begins with what earlier VMs of the name have printed.
func (p *provider) ReadConsole(ctx context.Context, vm providers.Object, atLeast int) (text string, err error) {
	c := p.logs
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reads++; c.reads%readsPerConnection == 0 {
		c.client.Close()
	}
	var file string
	err = c.client.Do(ctx, func(l *virt.Libvirt) error {
		d, err := ownDomain(l, vm)
		if err == nil {
			file, err = d.serialLog()
		}
		return err
	})
	if rpc.Absent(err) {
		return "", providers.ErrGone
	} else if err != nil {
		return "", err
	}
	// To hang up in the middle would leave the pool behind.
	err = c.client.DoWithin(context.WithoutCancel(ctx), logReadLimit, func(_ context.Context, l *virt.Libvirt) (err error) {
		for try := 1; ; try++ {
			text, err = readLog(l, file, uint64(atLeast))
			passing := errors.Is(err, errRotated) || rpc.Answered(err) && !rpc.Is(err, virt.ErrAccessDenied, virt.ErrOperationDenied)
			if !passing || try == logTries || ctx.Err() != nil {
				return err
			}
			time.Sleep(rand.N(time.Duration(try) * 10 * time.Millisecond))
		}
	})
	if err != nil {
		return "", fmt.Errorf("reading %s on the host through a transient pool: %w", file, err)
	}
	return text, nil
}

// serialLog returns the file on the host that gets the console's output.
func (d *domain) serialLog() (string, error) {
	var files []string
	add := func(log *libvirtxml.DomainChardevLog, source *libvirtxml.DomainChardevSource) {
		if log != nil {
			files = append(files, log.File)
		} else if source != nil && source.File != nil {
			files = append(files, source.File.Path)
		}
	}
	if d.Devices != nil {
		for _, serial := range d.Devices.Serials {
			add(serial.Log, serial.Source)
		}
		for _, console := range d.Devices.Consoles {
			add(console.Log, console.Source)
		}
	}
	for _, file := range files {
		if path.IsAbs(file) && !strings.HasPrefix(file, "/dev/") {
			return file, nil
		}
	}
	return "", fmt.Errorf("domain %s keeps no log of its console; watch it with virsh console, "+
		"or give its <serial> a <log file=...> with virsh edit, and stop and start it", d.Name)
}

func logPoolID(name string) virt.UUID {
	id := digest(markSpace, "log pool", name)
	return virt.UUID(id[:16])
}

// isLogPool tells a pool that may vanish at any moment, and whose volumes are whatever guests have printed.
func isLogPool(handle virt.StoragePool) bool { return handle.UUID == logPoolID(handle.Name) }

// openLogPool returns the pool of a folder, with the files that are there now.
func openLogPool(l *virt.Libvirt, dir string) (virt.StoragePool, error) {
	name := logPoolPrefix + shortHash(dir)
	if handle, err := l.StoragePoolLookupByUUID(logPoolID(name)); err == nil {
		return handle, l.StoragePoolRefresh(handle, 0)
	}
	// With the dot, neither the pool nor its volumes' keys clash with another pool on that folder.
	document, err := (&libvirtxml.StoragePool{
		Type: "dir", Name: name, UUID: uuidText(logPoolID(name)), Target: &libvirtxml.StoragePoolTarget{Path: dir + "/."},
	}).Marshal()
	if err != nil {
		return virt.StoragePool{}, err
	}
	return l.StoragePoolCreateXML(document, 0)
}

// readLog returns the last bytes of a file, and of the one that virtlogd has last rotated it to.
func readLog(l *virt.Libvirt, file string, bytes uint64) (string, error) {
	in, err := openLogPool(l, path.Dir(file))
	if err != nil {
		return "", err
	}
	// This deletes no file. It fails if another reader was first.
	defer func() { _ = l.StoragePoolDestroy(in) }()

	name := path.Base(file)
	current, err := findLogFile(l, in, name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if current.size < bytes {
		// The first rotation may have come since the folder was listed.
		if err := l.StoragePoolRefresh(in, 0); err != nil {
			return "", err
		}
		rotated, err := findLogFile(l, in, name+".0")
		if err == nil {
			err = rotated.copyEnd(l, &text, bytes-current.size)
		}
		if err != nil {
			return "", err
		}
	}
	if err := current.copyEnd(l, &text, bytes); err != nil {
		return "", err
	}
	now, err := findLogFile(l, in, name)
	if err == nil && now.size < current.size {
		err = errRotated
	}
	return text.String(), err
}

// A logFile that does not exist is empty, as is that of a VM which has never run.
type logFile struct {
	volume virt.StorageVol
	size   uint64
}

func findLogFile(l *virt.Libvirt, in virt.StoragePool, name string) (logFile, error) {
	volume, err := l.StorageVolLookupByName(in, name)
	if rpc.Is(err, virt.ErrNoStorageVol) {
		return logFile{}, nil
	} else if err != nil {
		return logFile{}, err
	}
	// The capacity would be the guest's word if the file began like a disk image.
	_, _, size, err := l.StorageVolGetInfoFlags(volume, uint32(virt.StorageVolGetPhysical))
	return logFile{volume, size}, err
}

// copyEnd adds the last bytes to a text, and none that have come since the file was found.
func (f logFile) copyEnd(l *virt.Libvirt, to *strings.Builder, bytes uint64) error {
	bytes = min(bytes, f.size)
	if bytes == 0 { // libvirt would take that for all
		return nil
	}
	before := to.Len()
	err := l.StorageVolDownload(f.volume, to, f.size-bytes, bytes, 0)
	if err == nil && uint64(to.Len()-before) != bytes {
		return errRotated
	}
	return err
}
