# build, demo, test and soak need only Go, make and git. .ci/run installs what lint and e2e need.

.PHONY: build dist demo test race race-all e2e e2e-guests e2e-libvirt e2e-openstack e2e-programs lint every-step pushes soak bench bench-quick bench-backup
.PHONY: e2e-kubernetes kubernetes-scenario kubernetes-upgrade kubernetes-restore kubernetes-day-two kubernetes-arbiter kubernetes-user-data kubernetes-config-drive

# Makes the binary static, and lets the targets share compiled packages.
export CGO_ENABLED = 0

# lint runs all of vet. The part that go test runs would read each dependency again.
GO_TEST = go test -vet=off $(TESTFLAGS)

build:
	go build -o bin/planctl ./cmd/planctl

# Binaries, and a .deb and an .rpm for each Linux one. The script lists its variables, such as PLATFORMS.
dist:
	deploy/package/dist.sh

demo: build
	bin/planctl demo

test:
	$(GO_TEST) ./...

# Without GORACE, the race detector keeps each command that a test runs alive for a second.
# It needs every package compiled anew, which is a third quicker without inlining and DWARF.
RACE_TEST = CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -gcflags='all=-l -dwarf=false' -timeout 30m
# The tests of test/safety in which several writers, sites or clusters are at work at once.
CONCURRENT = Writer|Replica|Lease|Push|Site|Stuck|RandomHistories

# The loop, the executor and the daemon. The first two have no tests of their own.
race:
	$(RACE_TEST) ./cmd/planctl/internal/daemon ./reconcile/internal/...
	$(RACE_TEST) ./test/safety -run '$(CONCURRENT)' -rapid.checks 2

race-all:
	$(RACE_TEST) ./...

# Go's test cache cannot see a lab.
LAB_TEST = $(GO_TEST) -tags lab -count 1 -timeout 40m
LAB_PACKAGES = $(addprefix ./,$(sort $(dir $(shell git grep -l '^func TestLab'))))
ON_LABS = ./providers/libvirt/ ./providers/openstack/ ./test/e2e/

e2e: e2e-guests e2e-kubernetes e2e-libvirt
	$(MAKE) -j 2 --keep-going e2e-openstack e2e-programs

# Run it alone. Short of CPU, the emulators of these guests spend what they get on etcd's heartbeats.
BUSY_GUESTS = ^TestLabEtcdOnLibvirt
e2e-guests:
	$(LAB_TEST) -run '$(BUSY_GUESTS)' ./test/e2e/

e2e-libvirt:
	$(LAB_TEST) -run '^TestLab.*Libvirt' -skip '$(BUSY_GUESTS)' ./test/e2e/
	$(LAB_TEST) -run '^TestLab' ./providers/libvirt/

# Real kubeadm and kubelets, on the libvirt lab. Run each alone, on an idle machine.
KUBELETS = ^TestLabKubelets
KUBELET_TEST = $(LAB_TEST) -v -timeout 2h ./test/e2e/ -run
e2e-kubernetes:
	$(KUBELET_TEST) $(KUBELETS)FromAPush

kubernetes-scenario:
	$(KUBELET_TEST) $(KUBELETS)ThroughTrouble

kubernetes-upgrade:
	$(KUBELET_TEST) $(KUBELETS)AreUpgradedAndRestored

kubernetes-restore:
	$(KUBELET_TEST) $(KUBELETS)AreRestoredAliveAndFromNothing

kubernetes-day-two:
	$(KUBELET_TEST) $(KUBELETS)OnDayTwo

kubernetes-arbiter:
	$(KUBELET_TEST) $(KUBELETS)WithAnArbiter

# The first needs the OpenStack lab too, and writes a file. The second boots what is in it, best with that lab down.
kubernetes-user-data:
	$(KUBELET_TEST) $(KUBELETS)GetUserDataFromNova

kubernetes-config-drive:
	$(KUBELET_TEST) $(KUBELETS)FromAConfigDrive

# SHORT=1 leaves these to the sandbox, where make test runs the same code. On the lab they take
# minutes, and TestLabWholeCluster, TestLabPushAPlanGetVMs and TestLabLargeIgnition cover most of them.
LONG = ^TestLab(Endpoints|Networking)/^Conformance|^TestLabEndpoints/BalancerByHand|^TestLabEndpoints/OVN|^TestLabNetworking/ByHand
LONG := $(LONG)|^TestLabConformance/(VanishedNode|Resize)|^TestLabCloud/(Disks|DetachedPort)|^TestLabLoginThatCannot

# The two packages work in different projects. The example plan also names a site on the libvirt lab.
e2e-openstack:
	$(LAB_TEST) -p 2 -run '^TestLab' -skip '^TestLab.*Libvirt|$(KUBELETS)$(if $(SHORT),|$(LONG))' ./providers/openstack/ ./test/e2e/

# These need only installed programs, such as etcd and kube-apiserver.
e2e-programs:
	$(LAB_TEST) -p 1 -run '^TestLab' $(filter-out $(ON_LABS),$(LAB_PACKAGES))

# The tag only adds files, so one pass of vet sees all. golangci-lint's cache holds absolute paths: if
# checkouts shared it, one would look for its nolint comments in the files of another.
lint:
	go vet -tags lab ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" golangci-lint run ./...
	shellcheck .ci/run $$(git ls-files '*.sh')
	ruff check --no-cache .

# All of it, unless STRIDE asks for one run in so many. SEED picks which.
STRIDE = 1
SEED = 0
# The tests of test/safety that have more cases with -long.
STEP_TESTS = ^TestEveryStep$$|OpenShift|Install|Assets|Stage|Soak|Freeze|SharedDigest
every-step:
	$(GO_TEST) ./test/safety -run '$(STEP_TESTS)' -long -timeout 2h -stride $(STRIDE) -seed $(SEED)

pushes:
	$(LAB_TEST) -v ./cmd/planctl/internal/daemon -run TestLabManyPushesStayFlat -pushes 2000

soak:
	PLANCTL_SOAK=10000 $(GO_TEST) ./test/safety -run TestRandomHistories -timeout 0

# BENCH takes the flags that `go run ./test/bench -h` lists, as in BENCH='-rows sandbox'.
bench-quick: SIZE = -clusters 100 -cluster-nodes 100 -nodes 3 -runs 1 -short-runs 2
bench bench-quick: build $(if $(findstring -rows sandbox ,$(BENCH) ),,bin/terraform-provider-openstack)
	go build -o bin/bench ./test/bench
	bin/bench $(SIZE) $(BENCH)

# Fills a real etcd with 2 GB, and needs 6 GB of temporary disk.
bench-backup:
	$(LAB_TEST) -v ./test/etcd -run TestLabABackupTakesLittleMemory -etcd-megabytes 2000

bin/terraform-provider-openstack:
	GOBIN=$(CURDIR)/bin go install github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v3.4.0

# Regenerates the command reference from the help texts.
.PHONY: docs
docs:
	$(GO_TEST) ./cmd/planctl -run TestCommandReferenceIsCurrent -update-manual
