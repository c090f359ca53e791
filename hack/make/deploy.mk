# Installs into the cluster of your kubeconfig. The image is that of IMG_PREFIX and IMG_TAG.

KUBECTL ?= kubectl
MINIKUBE ?= minikube
RULES := nodereadinessrules.readiness.node.x-k8s.io
HOST_ARCH = $(shell go env GOHOSTARCH)

kustomized = go run ./hack/manifests build config/$(1) $(MANAGER_IMAGE)

# Only a running controller removes a rule's taints, so neither it nor the CRD may go before the rules.
define refuse-while-rules-exist
@if [ -z '$(KEEP_RULES)' -o $@ = uninstall -o $@ = undeploy-minikube ]; then \
	crd=$$($(KUBECTL) get crd $(RULES) --ignore-not-found -o name); \
	rules=$$([ -z "$$crd" ] || $(KUBECTL) get $(RULES) -o name); \
	if [ -n "$$rules" ]; then echo "Rules exist, and their taints would stay. Run 'kubectl delete nrr --all' while the controller runs." >&2; exit 1; fi; \
fi
endef

# $(call registration-policy,VERB) runs kubectl on the policy that taints new nodes, in the version that the cluster serves.
define registration-policy
@versions=$$($(KUBECTL) api-versions); \
for version in v1 v1beta1; do \
	grep -qx admissionregistration.k8s.io/$$version <<<"$$versions" || continue; \
	resources=$$($(KUBECTL) get --raw /apis/admissionregistration.k8s.io/$$version); \
	grep -q '"mutatingadmissionpolicies"' <<<"$$resources" || continue; \
	component=taint-at-registration-$$version; \
	exec $(KUBECTL) $(1) -k config/components/$${component%-v1}; \
done; \
$(if $(filter apply,$(1)),echo "This cluster does not serve MutatingAdmissionPolicy. Have kubelets register with the taints: see docs/registration.md.")
endef

# Only the controller removes what the policy adds, so the policy comes after it, and goes before it.
TAINT_AT_REGISTRATION ?= true
delete-policy = $(call registration-policy,delete --ignore-not-found)
deploy-policy = $(if $(filter false,$(TAINT_AT_REGISTRATION)),$(delete-policy),$(call registration-policy,apply))

.PHONY: install uninstall
install: ## Apply the CRDs
	$(KUBECTL) apply -k config/crd
uninstall: ## Delete the CRDs; refuses while rules exist
	$(refuse-while-rules-exist)
	$(KUBECTL) delete --ignore-not-found -k config/crd

DEPLOYMENTS := deploy deploy-with-metrics deploy-with-tls deploy-with-metrics-and-tls deploy-with-webhook deploy-full
.PHONY: $(DEPLOYMENTS) $(addprefix un,$(DEPLOYMENTS)) deploy-minikube undeploy-minikube

deploy undeploy: OVERLAY = default
deploy-with-metrics undeploy-with-metrics: OVERLAY = overlays/metrics
deploy-with-tls undeploy-with-tls deploy-with-metrics-and-tls undeploy-with-metrics-and-tls: OVERLAY = overlays/tls
deploy-with-webhook undeploy-with-webhook: OVERLAY = overlays/webhook
deploy-full undeploy-full: OVERLAY = overlays/full
deploy-minikube undeploy-minikube: OVERLAY = overlays/minikube

deploy: ## Apply the controller, and where it is served the policy that taints new nodes
deploy-with-metrics: ## The same, with metrics over HTTP
deploy-with-metrics-and-tls: ## The same, with metrics over TLS (also deploy-with-tls); needs cert-manager
deploy-with-webhook: ## The same, with the webhook; needs cert-manager
deploy-full: ## The same, with TLS metrics and the webhook; needs cert-manager
$(DEPLOYMENTS):
	$(call kustomized,$(OVERLAY)) | $(KUBECTL) apply -f -
	$(deploy-policy)

undeploy: ## Delete the controller; each deploy-… has its undeploy-…. Refuses while rules exist, unless KEEP_RULES=1
$(addprefix un,$(DEPLOYMENTS)) undeploy-minikube:
	$(refuse-while-rules-exist)
	$(delete-policy)
	$(call kustomized,$(OVERLAY)) | $(KUBECTL) delete --ignore-not-found -f -

deploy-minikube undeploy-minikube: KUBECTL = $(MINIKUBE) kubectl --
deploy-minikube: ## Build the image, load it into a stock minikube, and apply the CRD and the controller
	$(MAKE) images IMAGE_PLATFORMS=linux/$(HOST_ARCH)
	$(MINIKUBE) image load $(DIST)/node-readiness-controller_linux_$(HOST_ARCH).tar
	$(call kustomized,$(OVERLAY)) | $(KUBECTL) apply -f -
	$(deploy-policy)
