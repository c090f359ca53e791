# The tests against other versions.

# The oldest Kubernetes that is supported. The chart's kubeVersion and docs/install.md name it too.
OLDEST_KUBERNETES := 1.30
OLDEST := $(BIN)/control-plane/$(OLDEST_KUBERNETES)

$(OLDEST)/bin/kube-scheduler:
	micromamba create -q -y -p $(OLDEST) -c conda-forge \
		kubernetes-server=$(OLDEST_KUBERNETES) kubernetes-client=$(OLDEST_KUBERNETES) etcd

# These select custom resources by their fields, which needs 1.31.
NEEDS_NEWER := TestColumnsAndFieldSelectors|TestUnderOneManager/^fields$$

.PHONY: test-oldest
test-oldest: $(OLDEST)/bin/kube-scheduler $(TEST_TOOLS) ## Install in each way, and run the core tests, on the oldest Kubernetes; needs micromamba
	KUBEBUILDER_ASSETS=$(OLDEST)/bin go test -parallel 8 -skip '$(NEEDS_NEWER)' $(TESTFLAGS) \
		./test/install ./test/integration/{rules,evaluation}

# The release whose stored data has format version 1.
RELEASE_V1 := $(BIN)/releases/5750f9e

$(RELEASE_V1)/manager:
	mkdir -p $(@D)
	git archive $(notdir $(@D)) | tar -x -C $(@D)
	go -C $(@D) build -buildvcs=false -o $@ ./cmd/manager

.PHONY: test-upgrade
test-upgrade: control-plane $(RELEASE_V1)/manager ## Upgrade a live cluster from the release of format version 1; needs the git history
	RELEASE_V1=$(RELEASE_V1) go test -tags e2e,grpcnotrace -count 1 $(TESTFLAGS) ./test/upgrade
