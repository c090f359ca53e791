# Teaches Argo CD the health of a rule. It is a patch, so that other settings stay:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
data:
  resource.customizations.health.readiness.node.x-k8s.io_NodeReadinessRule: |
    if obj.metadata.deletionTimestamp ~= nil then
      return {status = "Progressing", message = "The controller is removing the rule's taints."}
    end
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = "Degraded"
          if condition.status == "True" then
            health = "Healthy"
          elseif condition.reason == "WatchNotSynced" then
            health = "Progressing"
          end
          return {status = health, message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "The controller has not reported on this version of the rule yet."}
