apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: fleet
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example/team/fleet
    targetRevision: deploy
    path: fleet
  destination:
    server: https://kubernetes.default.svc
    namespace: agents
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      # Client-side apply copies the object into an annotation, which a large Agent overflows.
      - ServerSideApply=true
