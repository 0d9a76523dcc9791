apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: fleet
  namespace: agents
spec:
  url: https://git.example/team/fleet
  ref:
    branch: deploy
  interval: 1m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: fleet
  namespace: agents
spec:
  interval: 10m
  # A rollout lets each pod finish its runs first.
  timeout: 1h
  chart:
    spec:
      chart: ./fleet
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: fleet
