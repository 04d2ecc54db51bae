# build, demo, test and soak need only Go, make and git. .ci/run installs what lint and e2e need.

.PHONY: build dist demo test e2e e2e-openstack e2e-libvirt lint every-step soak bench bench-quick

# Go turns cgo off where it finds no C compiler, and the race detector needs cgo.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Makes the binary static, and lets these targets share compiled packages.
build e2e-openstack e2e-libvirt lint: export CGO_ENABLED = 0

build:
	go build -o bin/planctl ./cmd/planctl

# Binaries, and a .deb and an .rpm for each Linux one. The script lists its variables, such as PLATFORMS.
dist:
	deploy/package/dist.sh

demo: build
	bin/planctl demo

# Without the setting, the race detector keeps each command that a test runs alive for a second.
test:
	GORACE=atexit_sleep_ms=0 go test $(RACE) ./...

# The two labs work side by side, and on each the packages take turns. Go's test cache cannot see a lab.
LAB_TEST = go test -tags lab -p 1 -count 1 -timeout 40m $(TESTFLAGS)
LAB_PACKAGES = $(addprefix ./,$(sort $(dir $(shell git grep -l '^func TestLab'))))
ON_OPENSTACK = ./providers/openstack/ ./test/e2e/

e2e:
	$(MAKE) -j 2 --keep-going e2e-openstack e2e-libvirt

e2e-openstack:
	$(LAB_TEST) -run '^TestLab' -skip '^TestLab.*Libvirt' $(ON_OPENSTACK)

# This half also has the tests that need only installed programs.
e2e-libvirt:
	$(LAB_TEST) -run '^TestLab.*Libvirt' $(ON_OPENSTACK)
	$(LAB_TEST) -run '^TestLab' $(filter-out $(ON_OPENSTACK),$(LAB_PACKAGES))

lint:
	go vet ./...
	go vet -tags lab ./...
	golangci-lint run ./...
	shellcheck .ci/run $$(git ls-files '*.sh')
	ruff check --no-cache .

every-step:
	CGO_ENABLED=0 PLANCTL_EVERY_STEP=1 go test ./test/safety -run TestEveryStep -timeout 20m

soak:
	PLANCTL_SOAK=10000 go test ./test/safety -run TestRandomHistories -timeout 0

# BENCH takes the flags that `go run ./test/bench -h` lists, as in BENCH='-rows sandbox'.
bench bench-quick: export CGO_ENABLED = 0
bench-quick: SIZE = -clusters 100 -cluster-nodes 100 -nodes 3 -runs 1 -short-runs 2
bench bench-quick: build $(if $(findstring -rows sandbox ,$(BENCH) ),,bin/terraform-provider-openstack)
	go build -o bin/bench ./test/bench
	bin/bench $(SIZE) $(BENCH)

bin/terraform-provider-openstack:
	GOBIN=$(CURDIR)/bin go install github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v3.4.0
