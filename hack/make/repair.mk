# The tests of repair, beside the real programs that report a fault or act on a request.

REPAIR := $(BIN)/repair

# These programs do not compile with the project's Kubernetes libraries. Their three modules pin the same older ones,
# so that they share the build cache. They do little work, so they are compiled for a short build.
BUILD_NEIGHBOUR = go -C $(<D) build -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' -o $@

$(REPAIR)/node-healthcheck-operator: hack/medik8s/go.mod
	$(BUILD_NEIGHBOUR) github.com/medik8s/node-healthcheck-operator/cmd
	@touch $@

$(REPAIR)/node-problem-detector: hack/npd/go.mod
	$(BUILD_NEIGHBOUR) -tags grpcnotrace,disable_stackdriver_exporter,disable_system_stats_monitor \
		k8s.io/node-problem-detector/cmd/nodeproblemdetector
	@touch $@

$(REPAIR)/cluster-api: hack/clusterapi/go.mod
	$(BUILD_NEIGHBOUR) sigs.k8s.io/cluster-api
	@touch $@

# Followed by a pattern, this joins files of a program's config folder, so that the tests run it as its makers do.
COPY_CONFIG = source=$$(go -C $(<D) list -f '{{.Module.Dir}}' tool) && mkdir -p $(@D) && cat >$@ "$$source"/config

$(REPAIR)/node-healthcheck-operator.yaml: hack/medik8s/go.mod
	$(COPY_CONFIG)/{crd/bases/*,webhook/manifests}.yaml

$(REPAIR)/node-problem-detector.json: hack/npd/go.mod
	$(COPY_CONFIG)/{kernel-monitor-filelog,readonly-monitor}.json

$(REPAIR)/cluster-api.yaml: hack/clusterapi/go.mod
	$(COPY_CONFIG)/{crd/bases/*,webhook/manifests}.yaml

REPAIR_FILES := $(addprefix $(REPAIR)/,node-healthcheck-operator node-healthcheck-operator.yaml \
	node-problem-detector node-problem-detector.json cluster-api cluster-api.yaml)

.PHONY: e2e-repair
e2e-repair: $(REPAIR_FILES) ## Repair nodes beside real Node Problem Detector, medik8s and Cluster API; needs what e2e needs
	$(MAKE) e2e NEIGHBOURS=$(REPAIR) E2E_PACKAGES='$(E2E_PACKAGES) curl' TESTFLAGS="-run TestRepair $(TESTFLAGS)"
