# build, demo, test and soak need only Go, make and git. .ci/run installs what lint and e2e need.

.PHONY: build dist demo test e2e lint every-step soak bench bench-quick

# Go turns cgo off where it finds no C compiler, and the race detector needs cgo.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Makes the binary static, and lets these targets share compiled packages.
build e2e lint: export CGO_ENABLED = 0

build:
	go build -o bin/planctl ./cmd/planctl

# Binaries, and a .deb and an .rpm for each Linux one. The script lists its variables, such as PLATFORMS.
dist:
	deploy/package/dist.sh

demo: build
	bin/planctl demo

test:
	go test $(RACE) ./...

# The labs are bound by the CPU, so packages take turns. Go's test cache cannot see a lab.
e2e:
	go test -tags lab -run '^TestLab' -p 1 -count 1 -timeout 15m ./...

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
