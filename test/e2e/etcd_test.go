//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

// The guest starts no units, so a script does what the manual's unit does.
const etcdPlan = `
cluster: db: {
	site: "home"
	machine: {image: %q, cpus: 1, memoryMiB: 384}
	network: cidr: "10.89.0.0/24"
	etcd: {}
	nodes: ctlplane: {
		replicas: 3
		update:   "rolling"
		files: [{path: "/etc/lab/generation", content: "first"}, {path: "/etc/lab/start", mode: "0755", content: """
			#!/bin/sh
			until wget -q -O /sysroot/etcd http://10.89.0.1:%d/; do sleep 1; done
			chmod +x /sysroot/etcd
			set -a
			. /sysroot/etc/planctl/etcd.env
			while :; do
				/sysroot/etcd --data-dir /sysroot/data --heartbeat-interval 250 --election-timeout 2500 >>/sysroot/etcd.log 2>&1
				sleep 1
			done
			"""}]
	}
}
`

func TestLabEtcdOnLibvirtIsReplacedUnderLoad(t *testing.T) {
	program, err := exec.LookPath("etcd")
	if err != nil {
		t.Fatalf("%v; install conda-forge's etcd, as .ci/run does", err)
	}
	host := harness.NewHypervisor(t)
	port := host.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, program) }))
	shell := host.Shell()
	repository := shell.NewRepository()
	push := func(message, plan string) string {
		shell.Write("plan.cue", host.Preamble(harness.LibvirtURI)+plan)
		return repository.Push(message)
	}
	serve := func() *harness.Daemon {
		return shell.Serve("--repo", repository.URL, "--interval", "2s", "--image-dir", harness.LibvirtDir)
	}
	plan := fmt.Sprintf(etcdPlan, harness.GuestImage, port)
	commit, daemon := push("Create the cluster", plan), serve()
	daemon.Await("db", "converged", commit)

	client := newEtcdClient(host, host.Address("db-ctlplane-0"))
	founders := expectThreeVoters(t, host, client)
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() { client.write(t.Context()) })
	load.Go(func() { client.watch(t.Context()) })
	expectNoHarm(t, client, "at rest")

	commit = push("Replace all three", edit(t, plan, `"first"`, `"second"`))
	for _, write := range []string{"verb=delete kind=member", "verb=create kind=member name=db-ctlplane-2"} {
		awaitLog(t, daemon, write)
	}
	daemon.Kill() // with one voter replaced, and the next one's successor a learner
	daemon = serve()
	awaitLog(t, daemon, "verb=delete kind=member")
	daemon.Await("db", "converged", commit)
	voters := expectThreeVoters(t, host, client)
	for _, m := range voters {
		generation, err := host.GuestFile(host.Address(m.Name), "/etc/lab/generation")
		equal(t, "the generation of "+m.Name, fmt.Sprint(generation, err), "second<nil>")
		if slices.ContainsFunc(founders, func(old etcdMember) bool { return old.ID == m.ID }) {
			t.Fatalf("%s is still the member %s", m.Name, m.ID)
		}
	}
	expectNoHarm(t, client, "while all three were replaced")

	victim := voters[0]
	// planctl leaves a stopped VM alone, so the client has time to prove that it sees a voter down.
	host.Virsh("destroy", victim.Name)
	harness.Eventually(t, "the client misses "+victim.Name, func() error {
		if down := client.downSoFar(); !slices.Contains(down, victim.Name) {
			return fmt.Errorf("it has seen %v down", down)
		}
		return nil
	})
	host.Virsh("undefine", victim.Name)
	harness.Eventually(t, "a successor of "+victim.Name, func() error {
		members, err := client.members()
		if err == nil && (len(members) != 3 || members[0].ID == victim.ID || slices.ContainsFunc(members, func(m etcdMember) bool { return m.IsLearner })) {
			err = fmt.Errorf("the members are %+v", members)
		}
		return err
	})
	daemon.Await("db", "converged", commit)
	expectThreeVoters(t, host, client)
	expectNoHarm(t, client, "while a destroyed guest was recovered")
	daemon.Stop()
}

func awaitLog(t *testing.T, daemon *harness.Daemon, write string) {
	t.Helper()
	harness.Eventually(t, write, func() error {
		for line := range strings.Lines(daemon.Log()) {
			if strings.Contains(line, "msg=wrote") && strings.Contains(line, write) {
				return nil
			}
		}
		return errors.New("the log does not tell of it")
	})
}

// expectThreeVoters also demands that the host has their guests and no other.
func expectThreeVoters(t *testing.T, host *harness.Hypervisor, client *etcdClient) (members []etcdMember) {
	t.Helper()
	harness.Eventually(t, "etcd's members", func() (err error) {
		members, err = client.members()
		return err
	})
	var names []string
	for _, m := range members {
		equal(t, "whether "+m.Name+" is a learner", m.IsLearner, false)
		names = append(names, m.Name)
	}
	equal(t, "the number of members", len(members), 3)
	equal(t, "the domains", host.Domains(), names)
	return members
}

// expectNoHarm demands that writes go on, that each member has every one that was
// acknowledged, and that no two voters have been down together since the last call.
func expectNoHarm(t *testing.T, client *etcdClient, when string) {
	t.Helper()
	before := len(client.written())
	harness.Eventually(t, "more writes", func() error {
		if len(client.written()) < before+10 {
			return errors.New("none is acknowledged")
		}
		return nil
	})
	written, worst := client.written(), client.worst()
	t.Logf("%s: the longest pause in writes was %s; %d are acknowledged so far; at most %d of the voters were down in %d looks",
		when, worst.pause.Round(10*time.Millisecond), len(written), len(worst.down), worst.looks)
	if len(worst.down) > 1 || worst.looks == 0 {
		t.Fatalf("%s, %v were down together", when, worst.down)
	}
	harness.Eventually(t, "reading from each member", func() error {
		members, err := client.members()
		for _, m := range members {
			missing, err := client.lacks(m, written)
			if err != nil {
				return err
			}
			equal(t, "the acknowledged writes that "+m.Name+" lacks", missing, nil)
		}
		return err
	})
}
