# kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.holdfast.dev_Harness: &health |
    local found = {}
    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        if condition.status == "True" then
          found[condition.type] = condition
        end
      end
    end
    if found.Stalled then
      return { status = "Degraded", message = found.Stalled.message }
    end
    if found.Reconciling then
      return { status = "Progressing", message = found.Reconciling.message }
    end
    if not found.Ready then
      return { status = "Progressing", message = "Waiting for the operator." }
    end
    -- Not Suspended: that would spread to the Application, and one holder's pause would hold up a sync.
    return { status = "Healthy", message = (found.Paused or found.Capped or found.Ready).message }
  resource.customizations.health.holdfast.dev_Holder: *health
  resource.customizations.health.holdfast.dev_Agent: *health
