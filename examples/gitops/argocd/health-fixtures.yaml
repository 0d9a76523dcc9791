# Each status belongs to an object of generation 2.
- name: an object that the operator has not seen
  kind: Agent
  status: { observedGeneration: -1 }
  health: Progressing
- name: a status that describes the previous spec
  kind: Harness
  status:
    observedGeneration: 1
    conditions: [{ type: Ready, status: 'True', reason: Ready, message: Ready. }]
  health: Progressing
- name: a rollout
  kind: Harness
  status:
    observedGeneration: 2
    conditions:
      - { type: Ready, status: 'False', reason: RollingOut, message: Pods are being replaced. }
      - { type: Reconciling, status: 'True', reason: RollingOut, message: Pods are being replaced. }
  health: Progressing
- name: a superseded signature
  kind: Agent
  status:
    observedGeneration: 2
    conditions:
      - { type: Ready, status: 'False', reason: Superseded, message: Sign it again. }
      - { type: Stalled, status: 'True', reason: Superseded, message: Sign it again. }
  health: Degraded
- name: a holder who has yet to consent
  kind: Holder
  status:
    observedGeneration: 2
    conditions:
      - { type: Ready, status: 'True', reason: AwaitingConsent, message: Waiting for the first consent. }
      - { type: Consented, status: 'False', reason: AwaitingConsent, message: Waiting for the first consent. }
  health: Healthy
- name: a paused agent
  kind: Agent
  status:
    observedGeneration: 2
    conditions:
      - { type: Ready, status: 'True', reason: Ready, message: Ready. }
      - { type: Paused, status: 'True', reason: Paused, message: Paused from the cluster. }
  health: Healthy
