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
