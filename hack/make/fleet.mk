# The tests in an autoscaled fleet: real Karpenter and kwok, with no cloud.

FLEET := $(BIN)/fleet

$(FLEET)/kwok: hack/kwok/go.mod
	go -C hack/kwok build -ldflags '-s -w' -o $@ sigs.k8s.io/kwok/cmd/kwok
	@touch $@

$(FLEET)/karpenter: hack/karpenter/go.mod
	go -C hack/karpenter build -ldflags '-s -w' -o $@ sigs.k8s.io/karpenter/kwok
	@touch $@

$(FLEET)/karpenter-crds.yaml: $(FLEET)/karpenter
	source=$$(go -C hack/karpenter list -f '{{.Module.Dir}}' sigs.k8s.io/karpenter/kwok) && \
		cat "$$source"/{pkg,kwok}/apis/crds/*.yaml >$@

# Only conda-forge's Kubernetes has kube-controller-manager. The tests have no network, so `build` fetches the
# modules that they compile the manager from.
.PHONY: e2e-fleet
e2e-fleet: build $(E2E_KUBERNETES)/kube-scheduler $(addprefix $(FLEET)/,kwok karpenter karpenter-crds.yaml) ## Start each recipe from new nodes, and gate a fleet that real Karpenter scales; needs Linux and micromamba
	KUBEBUILDER_ASSETS=$(E2E_KUBERNETES) \
		go test -tags e2e,grpcnotrace -count 1 -parallel 32 -v -run FromNewNodes $(TESTFLAGS) ./test/integration/recipes/
	KUBEBUILDER_ASSETS=$(E2E_KUBERNETES) \
		go test -tags e2e,grpcnotrace -count 1 -timeout 20m -parallel 16 -v $(TESTFLAGS) ./test/fleet/
