# The tests on real kubelets.

E2E_PACKAGES := containerd runc containernetworking-plugins iproute2 iptables busybox-static
# Only conda-forge's Kubernetes has the kubelet, kubeadm and the rest.
E2E_KUBERNETES := $(BIN)/control-plane/conda/bin

.PHONY: e2e-packages
e2e-packages:
	@[ "$$(id -u)" = 0 ] || { echo "make e2e runs containers, so it needs root." >&2; exit 1; }
	@[ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(E2E_PACKAGES) 2>&1 | sort -u)" = installed ] || \
		{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(E2E_PACKAGES); }

.PHONY: e2e
e2e: export IMG_PREFIX = registry.test/nrc
e2e: export IMG_TAG = e2e
e2e: export VERSION = v0.0.0-e2e
e2e: export DIST = $(BIN)/e2e
e2e: export PROGRAMS = $(BIN)/e2e/platforms
e2e: e2e-packages $(E2E_KUBERNETES)/kube-scheduler $(BIN)/helm/conda/bin/helm ## Install in every way, and test nodes, on real kubelets; needs root, Debian and micromamba
	$(MAKE) images build-installer chart IMAGE_PLATFORMS=linux/$(HOST_ARCH) CONTROL_PLANE=conda
	KUBEBUILDER_ASSETS=$(E2E_KUBERNETES) HELM=$(or $(E2E_HELM),$(BIN)/helm/conda/bin/helm) go test -tags e2e,grpcnotrace -count 1 -timeout 20m -parallel 8 -v ./test/e2e/ $(TESTFLAGS)

.PHONY: e2e-pairs-and-retests
e2e-pairs-and-retests: ## Find a bad link, and time the jobs that arrive in a retest, on real kubelets; needs what e2e needs
	$(MAKE) e2e TESTFLAGS="-pairs-and-retests -run TestPairsAndRetests $(TESTFLAGS)"
