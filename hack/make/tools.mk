# The programs that the other targets need. Each is fetched once, into bin/.

CONTROLLER_GEN := $(BIN)/controller-gen
$(CONTROLLER_GEN): hack/tools/go.mod
	go -C hack/tools build -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen
	@touch $@

GOLANGCI_LINT := $(BIN)/golangci-lint
$(GOLANGCI_LINT): hack/lint/go.mod
	go -C hack/lint build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@

# `conda` is Kubernetes 1.34 from conda-forge. `source` is 1.37, built with Go alone.
CONTROL_PLANE ?= $(if $(shell command -v micromamba),conda,source)

ifneq ($(words $(wildcard $(addprefix $(KUBEBUILDER_ASSETS)/,etcd kube-apiserver kube-scheduler))),3)
override KUBEBUILDER_ASSETS := $(BIN)/control-plane/$(CONTROL_PLANE)/bin
endif
export KUBEBUILDER_ASSETS

.PHONY: control-plane
control-plane: $(KUBEBUILDER_ASSETS)/kube-scheduler ## Get etcd, kube-apiserver and kube-scheduler

$(BIN)/control-plane/conda/bin/kube-scheduler:
	@echo "Fetching Kubernetes 1.34 and etcd from conda-forge, once."
	micromamba create -q -y -p $(BIN)/control-plane/conda -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd

$(BIN)/control-plane/source/bin/kube-scheduler:
	hack/controlplane/build.sh $(@D)
