//go:build lab

package etcd

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vincent-petithory/dataurl"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers/boot"
)

// runGuests keeps an etcd running for each server that is on, until the test ends.
func (w *world) runGuests() {
	var guests sync.WaitGroup
	defer guests.Wait()
	running := map[string]context.CancelFunc{}
	for ctx := w.t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		on := slices.DeleteFunc(w.cloud.Servers(), func(s sandbox.Server) bool {
			_, crashed := w.crashed.Load(s.ID)
			return s.Status != "ACTIVE" || s.Deleting || crashed
		})
		for id, stop := range running {
			if !slices.ContainsFunc(on, func(s sandbox.Server) bool { return s.ID == id }) {
				stop()
				delete(running, id)
			}
		}
		for _, server := range on {
			if running[server.ID] == nil {
				life, stop := context.WithCancel(ctx)
				running[server.ID] = stop
				guests.Go(func() { w.runEtcd(life, server) })
			}
		}
	}
}

// runEtcd is a unit with Restart=always.
func (w *world) runEtcd(ctx context.Context, server sandbox.Server) {
	env := memberFile(server)
	// The guests share one 127.0.0.1.
	env["ETCD_LISTEN_CLIENT_URLS"] = env["ETCD_ADVERTISE_CLIENT_URLS"]
	if _, astray := w.astray.Load(server.Name); astray {
		env["ETCD_INITIAL_CLUSTER"] = server.Name + "=" + env["ETCD_INITIAL_ADVERTISE_PEER_URLS"]
		env["ETCD_INITIAL_CLUSTER_STATE"] = "new"
	}
	log, err := os.OpenFile(w.logOf(server), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		w.t.Error(err)
		return
	}
	defer log.Close()
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		cmd := exec.CommandContext(ctx, "etcd", "--data-dir="+filepath.Join(w.dir, server.ID), "--election-timeout=2000", "--client-cert-auth",
			"--cert-file=server.crt", "--key-file=server.key", "--trusted-ca-file=ca.crt", "--enable-grpc-gateway=false", "--quota-backend-bytes=4000000000")
		cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, log, log
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		_ = cmd.Run() // It ends at once if it is no member yet.
	}
}

func (w *world) logOf(server sandbox.Server) string { return filepath.Join(w.dir, server.ID+".log") }

// memberFile returns the variables that Ignition would write on a server.
func memberFile(server sandbox.Server) map[string]string {
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	_ = json.Unmarshal(server.UserData, &config) // Without the file, etcd refuses its empty settings.
	env := map[string]string{}
	for _, file := range config.Storage.Files {
		if content, err := dataurl.DecodeString(file.Contents.Source); err == nil && file.Path == boot.MemberFile {
			for line := range strings.FieldsSeq(string(content.Data)) {
				name, value, _ := strings.Cut(line, "=")
				env[name] = value
			}
		}
	}
	return env
}
