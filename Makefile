# `make help` lists the targets. Each area keeps its own in hack/make/.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

MODULE := github.com/nodereadinesscontroller/node-readiness-controller
BIN := $(CURDIR)/bin
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -s -w -X $(MODULE)/internal/version.release=$(VERSION)

# Tests, the demo and images compile alike, so that they share one build cache. Without
# gRPC's trace page nothing calls methods by name, so the linker can drop those that the reporter never uses.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(GOFLAGS) -trimpath -tags=grpcnotrace)

include hack/make/tools.mk
include $(filter-out hack/make/tools.mk,$(sort $(wildcard hack/make/*.mk)))

.PHONY: help
help: ## List the targets
	@grep -hE '^[a-z0-9 -]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F':.*## ' '{printf "%-30s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build every command into bin/
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/...

.PHONY: run
run: ## Run the manager against the cluster of your kubeconfig; flags go in ARGS
	go run -ldflags '$(LDFLAGS)' ./cmd/manager $(ARGS)

.PHONY: demo
demo: control-plane build ## Watch the controller gate nodes on a real control plane
	@go build -o $(BIN)/ ./hack/demo
	@$(BIN)/demo -bin $(BIN)

.PHONY: playground
playground: control-plane build ## Keep a demo cluster up, and print its kubeconfig
	@go build -o $(BIN)/ ./hack/demo
	@$(BIN)/demo -bin $(BIN) -playground

# The integration tests mostly wait, so more packages run at once than a small machine has cores.
.PHONY: test
test: control-plane $(TEST_TOOLS) ## Run the unit and integration tests; flags go in TESTFLAGS
	go test -timeout 20m -p 3 -parallel 8 $(TESTFLAGS) ./...

.PHONY: test-race
test-race: export CGO_ENABLED := 1
test-race: control-plane ## Run the unit and fault tests, slow ones too, under the race detector; needs a C compiler
	go test -race $(TESTFLAGS) ./api/... ./cmd/... ./internal/...
	go test -race -timeout 30m -parallel 8 $(TESTFLAGS) ./test/integration/faults -slow

.PHONY: test-all
test-all: ## Run every test, one suite after another: those of CI, the upgrade and the long simulation; needs what e2e needs
	$(MAKE) -j1 demo test test-oldest test-upgrade test-race test-monitoring e2e e2e-pairs-and-retests e2e-repair e2e-fleet simulate accuracy

.PHONY: bench
bench: bench-reporter ## Measure speed and memory; flags go in ARGS
	go run ./test/bench -bin $(BIN) $(ARGS)

.PHONY: bench-reporter
bench-reporter: control-plane build
	go run ./test/bench/reporter -bin $(BIN)

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Type-check and lint all code
	go vet -tags e2e,grpcnotrace ./...
	$(GOLANGCI_LINT) run

.PHONY: generate-api
generate-api: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd rbac:roleName=nrr-manager-role paths=./api/... paths=./internal/manager \
		output:crd:dir=config/crd/bases output:rbac:dir=config/rbac

.PHONY: generate
generate: generate-api $(GENERATORS) ## Write every generated file again

.PHONY: verify
verify: ## Fail if a generated file or go.mod is out of date
	hack/verify.sh
