# Images, the chart and the files of a release.

IMG_PREFIX ?= ghcr.io/nodereadinesscontroller
IMG_TAG ?= $(VERSION)
MANAGER_IMAGE = $(IMG_PREFIX)/node-readiness-controller:$(IMG_TAG)
REPORTER_IMAGE = $(IMG_PREFIX)/node-readiness-reporter:$(IMG_TAG)
DIST ?= $(CURDIR)/dist
RELEASE_URL ?= https://$(MODULE)/releases/download/$(VERSION)

# Each platform but the host's compiles all dependencies again, which takes minutes.
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
PLUGIN_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# Helm and krew need a semantic version, which an untagged checkout lacks.
SEMVER = $(shell sed -E -e 's/^v?([0-9]+\.[0-9]+\.[0-9]+)/\1/; t' -e 's/^/0.0.0-g/' <<<'$(VERSION)')

HELM := $(BIN)/helm/$(CONTROL_PLANE)/bin/helm
export HELM
TEST_TOOLS += $(HELM)
$(BIN)/helm/conda/bin/helm:
	micromamba create -q -y -p $(BIN)/helm/conda -c conda-forge kubernetes-helm=4
$(BIN)/helm/source/bin/helm: hack/helm/go.mod
	go -C hack/helm build -o $@ helm.sh/helm/v4/cmd/helm
	@touch $@

# Go knows best whether these are out of date.
PACK := $(BIN)/tools/release
MANIFESTS := $(BIN)/tools/manifests
.PHONY: $(PACK) $(MANIFESTS)
$(PACK):
	@go -C hack/release build -buildvcs=false -o $@ .
$(MANIFESTS):
	@go build -buildvcs=false -o $@ ./hack/manifests

GENERATORS += generate-manifests
.PHONY: generate-manifests
generate-manifests: generate-api $(MANIFESTS)
	$(MANIFESTS) generate

# hack/release is a module of its own, which ./... leaves out.
.PHONY: test-release lint-release
test: test-release
test-release:
	go -C hack/release test ./...
lint: lint-release
lint-release: $(GOLANGCI_LINT)
	cd hack/release && go vet ./... && $(GOLANGCI_LINT) run

PROGRAMS ?= $(BIN)/platforms
# $(call cross-build,PLATFORMS,PACKAGE,NAME)
cross-build = for platform in $(1); do \
	GOOS=$${platform%/*} GOARCH=$${platform\#*/} go build -buildvcs=false -ldflags '$(LDFLAGS)' -o $(PROGRAMS)/$$platform/$(3) $(2); done

.PHONY: image-programs
image-programs: $(PACK)
	@$(call cross-build,$(IMAGE_PLATFORMS),./cmd/manager,manager)
	@$(call cross-build,$(IMAGE_PLATFORMS),./cmd/helm-hook,helm-hook)
	@$(call cross-build,$(IMAGE_PLATFORMS),./cmd/readiness-condition-reporter,reporter)

# $(call pack-manager,FLAGS) and $(call pack-reporter,FLAGS) print the image with its digest.
pack-image = $(PACK) -programs $(PROGRAMS) -platforms '$(IMAGE_PLATFORMS)' $(1) -image
pack-manager = $(pack-image) $(MANAGER_IMAGE) manager helm-hook
pack-reporter = $(pack-image) $(REPORTER_IMAGE) reporter

.PHONY: images
images: image-programs ## Write the images of IMAGE_PLATFORMS to files in dist/
	@mkdir -p $(DIST)
	@$(call pack-manager,-output $(DIST)/node-readiness-controller_linux_ARCH.tar)
	@$(call pack-reporter,-output $(DIST)/node-readiness-reporter_linux_ARCH.tar)

.PHONY: push-images
push-images: image-programs ## Push the images to IMG_PREFIX, as IMG_TAG
	@$(call pack-manager,-push)
	@$(call pack-reporter,-push)

.PHONY: build-installer
build-installer: $(MANIFESTS) ## Write crds.yaml, install.yaml, install-full.yaml and the static pod to dist/
	@mkdir -p $(DIST)
	$(MANIFESTS) build config/crd $(MANAGER_IMAGE) >$(DIST)/crds.yaml
	$(MANIFESTS) build config/default $(MANAGER_IMAGE) >$(DIST)/install.yaml
	$(MANIFESTS) build config/overlays/full $(MANAGER_IMAGE) >$(DIST)/install-full.yaml
	sed -E 's|image: .*/node-readiness-controller:.*|image: $(MANAGER_IMAGE)|' examples/static-pod/node-readiness-controller.yaml >$(DIST)/static-pod.yaml

.PHONY: chart
chart: $(HELM) ## Package the chart into dist/, for the images in IMG_PREFIX
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -R charts/node-readiness-controller/. "$$copy" && \
	sed -E 's|^  repository: .*|  repository: $(IMG_PREFIX)/node-readiness-controller|' charts/node-readiness-controller/values.yaml >"$$copy/values.yaml" && \
	$(HELM) package "$$copy" --version $(SEMVER) --app-version $(IMG_TAG) --destination $(DIST)

.PHONY: plugin-archives
plugin-archives: $(PACK) ## Write the plugin's archives for PLUGIN_PLATFORMS and its krew manifest to dist/
	@mkdir -p $(DIST)
	@$(call cross-build,$(PLUGIN_PLATFORMS),./cmd/kubectl-readiness,kubectl-readiness)
	$(PACK) -programs $(PROGRAMS) -platforms '$(PLUGIN_PLATFORMS)' -plugin v$(SEMVER) -url $(RELEASE_URL) -output $(DIST)

.PHONY: release
release: ## Build all files of a release into dist/, with checksums
	rm -rf $(CURDIR)/dist
	$(MAKE) DIST=$(CURDIR)/dist images build-installer chart plugin-archives
	cd dist && sums=$$(shasum -a 256 *) && echo "$$sums" >checksums.txt

.PHONY: minikube-registration
minikube-registration: image-programs $(MANIFESTS) ## Print what a minikube checkout needs for the addon
	@$(MANIFESTS) minikube "$$($(call pack-manager,))"
