# build, demo, test and soak need only Go, make and git. .ci/run installs what lint and e2e need.

.PHONY: build dist demo test race e2e e2e-libvirt e2e-openstack e2e-programs lint every-step soak bench bench-quick

# Makes the binary static, and lets the targets share compiled packages.
export CGO_ENABLED = 0

# lint runs all of vet. The part that go test runs would read each dependency again.
GO_TEST = go test -vet=off

build:
	go build -o bin/planctl ./cmd/planctl

# Binaries, and a .deb and an .rpm for each Linux one. The script lists its variables, such as PLATFORMS.
dist:
	deploy/package/dist.sh

demo: build
	bin/planctl demo

test:
	$(GO_TEST) ./...

# Without the setting, the race detector keeps each command that a test runs alive for a second.
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -timeout 30m ./...

# The packages on a lab take turns. Go's test cache cannot see a lab.
LAB_TEST = $(GO_TEST) -tags lab -p 1 -count 1 -timeout 40m $(TESTFLAGS)
LAB_PACKAGES = $(addprefix ./,$(sort $(dir $(shell git grep -l '^func TestLab'))))
ON_LABS = ./providers/libvirt/ ./providers/openstack/ ./test/e2e/

# The guests run alone. Short of CPU, their emulators spend what they get on heartbeats.
e2e: e2e-libvirt
	$(MAKE) -j 2 --keep-going e2e-openstack e2e-programs

e2e-libvirt:
	$(LAB_TEST) -run '^TestLab.*Libvirt' ./test/e2e/
	$(LAB_TEST) -run '^TestLab' ./providers/libvirt/

e2e-openstack:
	$(LAB_TEST) -run '^TestLab' -skip '^TestLab.*Libvirt' ./providers/openstack/ ./test/e2e/

# These need only installed programs, such as etcd and kube-apiserver.
e2e-programs:
	$(LAB_TEST) -run '^TestLab' $(filter-out $(ON_LABS),$(LAB_PACKAGES))

lint:
	go vet ./...
	go vet -tags lab ./...
	golangci-lint run ./...
	shellcheck .ci/run $$(git ls-files '*.sh')
	ruff check --no-cache .

# In CI it gets only the CPU that the lab tests leave, so its timeout has to outlast theirs.
every-step:
	PLANCTL_EVERY_STEP=1 $(GO_TEST) ./test/safety -run TestEveryStep -timeout 2h

soak:
	PLANCTL_SOAK=10000 $(GO_TEST) ./test/safety -run TestRandomHistories -timeout 0

# BENCH takes the flags that `go run ./test/bench -h` lists, as in BENCH='-rows sandbox'.
bench-quick: SIZE = -clusters 100 -cluster-nodes 100 -nodes 3 -runs 1 -short-runs 2
bench bench-quick: build $(if $(findstring -rows sandbox ,$(BENCH) ),,bin/terraform-provider-openstack)
	go build -o bin/bench ./test/bench
	bin/bench $(SIZE) $(BENCH)

bin/terraform-provider-openstack:
	GOBIN=$(CURDIR)/bin go install github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v3.4.0

# Regenerates the command reference from the help texts.
.PHONY: docs
docs:
	$(GO_TEST) ./cmd/planctl -run TestCommandReferenceIsCurrent -update-manual
