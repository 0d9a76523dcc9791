{{- /* Generated from crds/ by scripts/generate.ts. */ -}}
{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: holders.holdfast.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: holdfast.dev
  names:
    kind: Holder
    listKind: HolderList
    plural: holders
    singular: holder
    categories:
      - holdfast
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
        - name: State
          type: string
          jsonPath: ".status.state"
        - name: Pod
          type: string
          jsonPath: ".status.pod"
        - name: Folder
          type: string
          jsonPath: ".status.folder"
        - name: Agents
          type: integer
          jsonPath: ".status.agents"
        - name: Asks
          type: integer
          jsonPath: ".status.openAsks"
        - name: Consent Expires
          type: string
          jsonPath: ".status.consentExpiresAt"
          priority: 1
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: A person with a wallet key, and their sealed folder in a harness.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              required:
                - harness
                - publicKey
              type: object
              properties:
                harness:
                  maxLength: 253
                  description: The Harness, in this namespace, that keeps the folder. Cannot change.
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
                      message: must be at most 40 lower-case letters, digits and "-", starting with a letter.
                    - rule: self == oldSelf
                      message: "cannot change: the folder lives in that harness. Create another Holder."
                publicKey:
                  maxLength: 51
                  description: The wallet's signing key. Cannot change.
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^ed25519:[A-Za-z0-9_-]{43}$')
                      message: must be "ed25519:" and 43 base64url characters. Copy the key that holdfast printed.
                    - rule: self == oldSelf
                      message: "cannot change: another key is another holder. Create another Holder."
                paused:
                  default: false
                  description: Start no run for any of this holder's agents.
                  type: boolean
                limits:
                  description: These can only lower the harness's limits.
                  default: {}
                  type: object
                  properties:
                    runsPerDay:
                      description: Runs per agent and UTC day.
                      minimum: 1
                      maximum: 1000000
                      type: integer
                    tokensPerDay:
                      description: Tokens for the whole holder per UTC day.
                      minimum: 1
                      maximum: 1000000000000
                      type: integer
            status:
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes.
                  maximum: 9007199254740991
                  type: integer
                conditions:
                  description: "`Ready`, `Reconciling` and `Stalled` follow kstatus; the others describe normal operation."
                  maxItems: 16
                  type: array
                  items:
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                    properties:
                      type:
                        maxLength: 64
                        type: string
                      status:
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      reason:
                        maxLength: 64
                        description: A code listed in the troubleshooting guide.
                        type: string
                      message:
                        maxLength: 1024
                        type: string
                      observedGeneration:
                        maximum: 9007199254740991
                        type: integer
                      lastTransitionTime:
                        maxLength: 40
                        description: When `status` last changed.
                        type: string
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                state:
                  description: The one reason code that best says what the object is doing or waiting for.
                  maxLength: 64
                  type: string
                pod:
                  description: The pod that holds the folder. The volume claim is the record of this.
                  maxLength: 253
                  type: string
                platform:
                  description: "`simulated` protects nothing from the host."
                  maxLength: 16
                  type: string
                consentExpiresAt:
                  maxLength: 40
                  type: string
                consentCopy:
                  description: The other pod that holds a live copy of the consent. While it is absent, a restart loses the consent.
                  maxLength: 253
                  type: string
                folder:
                  enum:
                    - Locked
                    - Open
                  type: string
                agents:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                openAsks:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                announcedAsks:
                  description: How many of the asks ever raised the webhook has announced.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                tokensToday:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                ledger:
                  description: The head of the ledger.
                  required:
                    - seq
                    - hash
                    - shipped
                  type: object
                  properties:
                    seq:
                      minimum: 0
                      maximum: 9007199254740991
                      type: integer
                    hash:
                      maxLength: 64
                      type: string
                    shipped:
                      minimum: 0
                      maximum: 9007199254740991
                      description: The last entry that left the pod.
                      type: integer
                move:
                  description: A move that is under way.
                  required:
                    - from
                    - to
                  type: object
                  properties:
                    from:
                      maxLength: 253
                      type: string
                    to:
                      maxLength: 253
                      type: string
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name.matches(r'^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$')
              message: the name must be at most 63 lower-case letters, digits, "-" and ".", such as alice.
{{- end }}
