{{- /* Generated from crds/ by scripts/generate.ts. */ -}}
{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: harnesses.holdfast.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: holdfast.dev
  names:
    kind: Harness
    listKind: HarnessList
    plural: harnesses
    singular: harness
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
        - name: Platform
          type: string
          jsonPath: ".spec.runtime.platform"
        - name: Pods
          type: integer
          jsonPath: ".status.readyReplicas"
        - name: Holders
          type: integer
          jsonPath: ".status.holders"
        - name: Identity
          type: string
          jsonPath: ".status.identity"
          priority: 1
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
      subresources:
        status: {}
        scale:
          specReplicasPath: ".spec.replicas"
          statusReplicasPath: ".status.replicas"
          labelSelectorPath: ".status.selector"
      schema:
        openAPIV3Schema:
          description: A set of confidential-VM pods that run one measured runtime.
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
                - runtime
              type: object
              properties:
                replicas:
                  default: 2
                  description: Pods. With two or more, a restart costs no consent.
                  minimum: 0
                  maximum: 256
                  type: integer
                holdersPerPod:
                  default: 200
                  description: Holders placed on one pod, at most.
                  minimum: 1
                  maximum: 2000
                  type: integer
                maxWorkers:
                  default: 16
                  description: Workers awake per pod. Further runs queue.
                  minimum: 1
                  maximum: 1024
                  type: integer
                runtimeClassName:
                  description: One of the classes that the chart allows. Absent means the first that suits the platform.
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and ".".'
                storage:
                  description: Each pod's block volume.
                  default: {}
                  type: object
                  properties:
                    size:
                      default: "50Gi"
                      description: The size of each volume.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^([0-9]{1,15}(?:[.][0-9]{1,3})?)(Ki|Mi|Gi|Ti|k|M|G|T)?$')
                          message: is not a size. Write a number and a unit (Mi, Gi or Ti), such as 512Mi or 50Gi.
                        - rule: "!isQuantity(self) || !(quantity(self).isLessThan(quantity('128Mi')) || quantity(self).isGreaterThan(quantity('1024Ti')))"
                          message: must be between 128Mi and 1024Ti.
                    storageClassName:
                      description: A class that provides block volumes.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and ".".'
                pod:
                  description: Scheduling and size. None of it is measured.
                  default: {}
                  type: object
                  properties:
                    resources:
                      description: As in a container. Memory is sized from `maxWorkers` when absent.
                      type: object
                      properties:
                        requests:
                          maxProperties: 16
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                        limits:
                          maxProperties: 16
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                    nodeSelector:
                      description: As in a pod.
                      maxProperties: 64
                      type: object
                      additionalProperties:
                        maxLength: 63
                        type: string
                    tolerations:
                      description: As in a pod.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            maxLength: 317
                            type: string
                          operator:
                            enum:
                              - Exists
                              - Equal
                            type: string
                          value:
                            maxLength: 63
                            type: string
                          effect:
                            enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                            type: string
                          tolerationSeconds:
                            maximum: 9007199254740991
                            type: integer
                    affinity:
                      description: As in a pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    imagePullSecrets:
                      description: As in a pod.
                      maxItems: 16
                      type: array
                      items:
                        required:
                          - name
                        type: object
                        properties:
                          name:
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                message: 'must be a Kubernetes name: lower-case letters, digits, "-" and ".".'
                    labels:
                      description: Added to each pod.
                      maxProperties: 64
                      type: object
                      additionalProperties:
                        maxLength: 63
                        type: string
                signature:
                  default: ""
                  description: A publisher's signature over `runtime`, from `holdfast sign`.
                  maxLength: 4096
                  type: string
                runtime:
                  required:
                    - image
                    - platform
                    - model
                  description: "All of this is measured: changing any field changes the identity."
                  type: object
                  properties:
                    image:
                      maxLength: 512
                      description: The runtime image, by digest.
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9][A-Za-z0-9._:/-]*@sha256:[0-9a-f]{64}$')
                          message: must be pinned by digest. Write it as registry/name@sha256:<64 hex digits>.
                    platform:
                      enum:
                        - snp
                        - tdx
                        - simulated
                      description: "`simulated` protects nothing from the host."
                      type: string
                    guests:
                      default: []
                      description: The guest VMs that this runtime may run in.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          snp:
                            description: An SEV-SNP guest.
                            required:
                              - measurement
                            type: object
                            properties:
                              measurement:
                                maxLength: 96
                                description: The launch measurement.
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{96}$')
                                    message: must be 96 lower-case hex digits.
                          tdx:
                            description: A TDX guest.
                            required:
                              - mrtd
                              - rtmr1
                              - rtmr2
                            type: object
                            properties:
                              mrtd:
                                maxLength: 96
                                description: The firmware.
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{96}$')
                                    message: must be 96 lower-case hex digits.
                              rtmr0:
                                description: The firmware's configuration, which varies with the size of the VM.
                                maxLength: 96
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{96}$')
                                    message: must be 96 lower-case hex digits.
                              rtmr1:
                                maxLength: 96
                                description: The kernel.
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{96}$')
                                    message: must be 96 lower-case hex digits.
                              rtmr2:
                                maxLength: 96
                                description: The kernel command line and initrd.
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{96}$')
                                    message: must be 96 lower-case hex digits.
                              xfam:
                                description: The CPU features that the guest may use.
                                maxLength: 16
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{16}$')
                                    message: must be 16 lower-case hex digits.
                        x-kubernetes-validations:
                          - rule: has(self.snp) != has(self.tdx)
                            message: needs exactly one of snp and tdx.
                    agentPolicy:
                      default: v1
                      description: The version of the generated Kata agent policy.
                      enum:
                        - v1
                      type: string
                    sealing:
                      default: gocryptfs
                      description: "`fscrypt` is faster, does not authenticate contents, and needs a guest kernel built with it."
                      enum:
                        - gocryptfs
                        - fscrypt
                      type: string
                    model:
                      required:
                        - url
                        - name
                        - peer
                      description: The one model that workers reach.
                      type: object
                      properties:
                        url:
                          maxLength: 512
                          description: The base URL of an OpenAI-compatible API behind `holdfast front`.
                          type: string
                          x-kubernetes-validations:
                            - rule: self.matches(r'^https://[^\s/@?#]+(/[^\s?#]*)?$')
                              message: must be an https URL without credentials, query or fragment, such as https://model.ai:8443/v1.
                        name:
                          minLength: 1
                          maxLength: 256
                          description: The model name sent in each request.
                          type: string
                        contextWindow:
                          default: 131072
                          description: "Tokens of prompt and reply together, as the model is served: vLLM's `max_model_len`."
                          minimum: 1024
                          maximum: 100000000
                          type: integer
                        maxOutputTokens:
                          default: 8192
                          description: Tokens in one reply, at most. A reply never gets more than half of the window.
                          minimum: 1
                          maximum: 1000000
                          type: integer
                        peer:
                          description: What the peer must prove before it receives a byte.
                          type: object
                          properties:
                            identities:
                              description: Exact identities that are accepted.
                              minItems: 1
                              maxItems: 16
                              type: array
                              items:
                                maxLength: 64
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^[0-9a-f]{64}$')
                                    message: must be 64 lower-case hex digits.
                            publisher:
                              description: Accept any identity that this key signed for the role and name.
                              maxLength: 51
                              type: string
                              x-kubernetes-validations:
                                - rule: self.matches(r'^ed25519:[A-Za-z0-9_-]{43}$')
                                  message: must be "ed25519:" and 43 base64url characters. Copy the key that holdfast printed.
                            name:
                              description: The name that the peer must have.
                              minLength: 1
                              maxLength: 253
                              type: string
                            minSerial:
                              description: The lowest serial accepted in the publisher's signature.
                              minimum: 0
                              maximum: 9007199254740991
                              type: integer
                            minTcb:
                              description: The oldest firmware that is accepted. Once it names one kind of CPU, the others are refused.
                              type: object
                              properties:
                                snp:
                                  type: object
                                  properties:
                                    milan:
                                      description: Patch levels for this generation, compared one by one.
                                      type: object
                                      properties:
                                        fmc:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        bootloader:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        tee:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        snp:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        microcode:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                    genoa:
                                      description: Patch levels for this generation, compared one by one.
                                      type: object
                                      properties:
                                        fmc:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        bootloader:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        tee:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        snp:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        microcode:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                    turin:
                                      description: Patch levels for this generation, compared one by one.
                                      type: object
                                      properties:
                                        fmc:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        bootloader:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        tee:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        snp:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                        microcode:
                                          minimum: 0
                                          maximum: 255
                                          type: integer
                                tdx:
                                  required:
                                    - evaluationDataNumber
                                  type: object
                                  properties:
                                    evaluationDataNumber:
                                      minimum: 0
                                      maximum: 65535
                                      description: Intel's tcbEvaluationDataNumber.
                                      type: integer
                          x-kubernetes-validations:
                            - rule: has(self.identities) || has(self.publisher)
                              message: "pins nothing. Set identities, publisher or both: there is no unattested mode."
                    tools:
                      default: []
                      description: MCP servers that workers reach.
                      maxItems: 32
                      type: array
                      items:
                        required:
                          - name
                          - url
                          - peer
                        type: object
                        properties:
                          name:
                            maxLength: 32
                            description: The `<server>` in `<server>.<call>`.
                            type: string
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[a-z][a-z0-9]*([_-][a-z0-9]+)*$')
                                message: 'must be a tool server name such as mail or web_search: lower-case words joined by "_" or "-".'
                          url:
                            maxLength: 512
                            description: A streamable HTTP MCP endpoint behind `holdfast front`.
                            type: string
                            x-kubernetes-validations:
                              - rule: self.matches(r'^https://[^\s/@?#]+(/[^\s?#]*)?$')
                                message: must be an https URL without credentials, query or fragment, such as https://model.ai:8443/v1.
                          peer:
                            description: What the peer must prove before it receives a byte.
                            type: object
                            properties:
                              identities:
                                description: Exact identities that are accepted.
                                minItems: 1
                                maxItems: 16
                                type: array
                                items:
                                  maxLength: 64
                                  type: string
                                  x-kubernetes-validations:
                                    - rule: self.matches(r'^[0-9a-f]{64}$')
                                      message: must be 64 lower-case hex digits.
                              publisher:
                                description: Accept any identity that this key signed for the role and name.
                                maxLength: 51
                                type: string
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^ed25519:[A-Za-z0-9_-]{43}$')
                                    message: must be "ed25519:" and 43 base64url characters. Copy the key that holdfast printed.
                              name:
                                description: The name that the peer must have.
                                minLength: 1
                                maxLength: 253
                                type: string
                              minSerial:
                                description: The lowest serial accepted in the publisher's signature.
                                minimum: 0
                                maximum: 9007199254740991
                                type: integer
                              minTcb:
                                description: The oldest firmware that is accepted. Once it names one kind of CPU, the others are refused.
                                type: object
                                properties:
                                  snp:
                                    type: object
                                    properties:
                                      milan:
                                        description: Patch levels for this generation, compared one by one.
                                        type: object
                                        properties:
                                          fmc:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          bootloader:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          tee:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          snp:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          microcode:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                      genoa:
                                        description: Patch levels for this generation, compared one by one.
                                        type: object
                                        properties:
                                          fmc:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          bootloader:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          tee:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          snp:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          microcode:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                      turin:
                                        description: Patch levels for this generation, compared one by one.
                                        type: object
                                        properties:
                                          fmc:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          bootloader:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          tee:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          snp:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                          microcode:
                                            minimum: 0
                                            maximum: 255
                                            type: integer
                                  tdx:
                                    required:
                                      - evaluationDataNumber
                                    type: object
                                    properties:
                                      evaluationDataNumber:
                                        minimum: 0
                                        maximum: 65535
                                        description: Intel's tcbEvaluationDataNumber.
                                        type: integer
                            x-kubernetes-validations:
                              - rule: has(self.identities) || has(self.publisher)
                                message: "pins nothing. Set identities, publisher or both: there is no unattested mode."
                      x-kubernetes-validations:
                        - rule: self.all(a, self.exists_one(b, a.name == b.name))
                          message: repeats a name. Rename one.
                    limits:
                      description: Ceilings for every holder and agent.
                      default: {}
                      type: object
                      properties:
                        runsPerDay:
                          default: 144
                          description: Runs per agent and UTC day.
                          minimum: 1
                          maximum: 1000000
                          type: integer
                        tokensPerDay:
                          description: Tokens per holder and UTC day. Absent means no cap.
                          minimum: 1
                          maximum: 1000000000000
                          type: integer
                        runTimeout:
                          default: 15m
                          description: How long one run may take.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[+]?(0|(([0-9]+[.][0-9]*|[.]?[0-9]+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$')
                              message: is not a duration. Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.
                            - rule: "!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('1000ms') && duration(self) <= duration('86400000ms'))"
                              message: must be between 1s and 24h.
                        storage:
                          default: "1Gi"
                          description: The size of each holder's folder.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                            - rule: self.matches(r'^([0-9]{1,15}(?:[.][0-9]{1,3})?)(Ki|Mi|Gi|Ti|k|M|G|T)?$')
                              message: is not a size. Write a number and a unit (Mi, Gi or Ti), such as 512Mi or 50Gi.
                            - rule: "!isQuantity(self) || !(quantity(self).isLessThan(quantity('1Mi')) || quantity(self).isGreaterThan(quantity('64Ti')))"
                              message: must be between 1Mi and 64Ti.
                        workerMemory:
                          default: "512Mi"
                          description: Memory for each worker.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                            - rule: self.matches(r'^([0-9]{1,15}(?:[.][0-9]{1,3})?)(Ki|Mi|Gi|Ti|k|M|G|T)?$')
                              message: is not a size. Write a number and a unit (Mi, Gi or Ti), such as 512Mi or 50Gi.
                            - rule: "!isQuantity(self) || !(quantity(self).isLessThan(quantity('64Mi')) || quantity(self).isGreaterThan(quantity('1Ti')))"
                              message: must be between 64Mi and 1Ti.
                        sessionRetention:
                          default: 90d
                          description: How long session logs are kept.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[+]?(0|(([0-9]+[.][0-9]*|[.]?[0-9]+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$')
                              message: is not a duration. Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.
                            - rule: "!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('1000ms') && duration(self) <= duration('316224000000ms'))"
                              message: must be between 1s and 3660d.
                    policy:
                      description: The harness's rules for every tool call.
                      default: {}
                      type: object
                      properties:
                        default:
                          default: allow
                          description: The verdict when no rule matches.
                          enum:
                            - allow
                            - ask
                            - deny
                          type: string
                        rules:
                          default: []
                          description: "In order: the first match wins."
                          maxItems: 1000
                          type: array
                          items:
                            required:
                              - name
                              - tool
                              - verdict
                            type: object
                            properties:
                              name:
                                minLength: 1
                                maxLength: 128
                                description: Named in the ledger, and to the model when it is refused.
                                type: string
                              tool:
                                minLength: 1
                                maxLength: 256
                                description: A glob over `<server>.<call>`, or over a built-in's bare name.
                                type: string
                              when:
                                description: Chat is attended; runs are not.
                                enum:
                                  - always
                                  - attended
                                  - unattended
                                type: string
                              args:
                                description: Conditions on the arguments, by JSON Pointer. All must hold.
                                maxProperties: 16
                                type: object
                                additionalProperties:
                                  minProperties: 1
                                  maxProperties: 1
                                  type: object
                                  properties:
                                    equals:
                                      description: The value is exactly this text, number or boolean.
                                      x-kubernetes-preserve-unknown-fields: true
                                    glob:
                                      description: The value is text that matches.
                                      maxLength: 256
                                      type: string
                                    notGlob:
                                      description: The value is text that does not match.
                                      maxLength: 256
                                      type: string
                                x-kubernetes-validations:
                                  - rule: self.all(key, key.matches(r'^(/([^/~]|~[01])*)+$'))
                                    message: each key must be a JSON Pointer. Start it with a slash, as in /to or /message/subject.
                              verdict:
                                enum:
                                  - allow
                                  - ask
                                  - deny
                                description: What happens to a call that matches.
                                type: string
                        redact:
                          default: []
                          description: RE2 patterns to remove from tool results, besides the built-in ones for keys and tokens.
                          maxItems: 32
                          type: array
                          items:
                            maxLength: 256
                            type: string
                    auditors:
                      default: []
                      description: Keys that may read ledgers.
                      maxItems: 16
                      type: array
                      items:
                        maxLength: 51
                        type: string
                        x-kubernetes-validations:
                          - rule: self.matches(r'^ed25519:[A-Za-z0-9_-]{43}$')
                            message: must be "ed25519:" and 43 base64url characters. Copy the key that holdfast printed.
                  x-kubernetes-validations:
                    - rule: self.platform == 'simulated' || (size(self.guests) > 0 && self.guests.all(g, has(g.snp) == (self.platform == 'snp')))
                      message: must list at least one guest, each of the same platform. `holdfast doctor --probe` prints the entry.
                      fieldPath: ".guests"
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
                platform:
                  description: "`simulated` protects nothing from the host."
                  maxLength: 16
                  type: string
                identity:
                  description: "The identity of `spec.runtime`. Informative only: wallets verify evidence."
                  maxLength: 64
                  type: string
                replicas:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                readyReplicas:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                updatedReplicas:
                  description: Pods that run the current spec.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                selector:
                  description: Selects the pods; for the scale subresource.
                  maxLength: 256
                  type: string
                holders:
                  description: Holders placed on the pods.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                capacity:
                  description: "`replicas` times `holdersPerPod`."
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                collateralExpiresAt:
                  description: When the earliest piece of vendor collateral expires.
                  maxLength: 40
                  type: string
                upgrade:
                  description: What a held rollout would cost.
                  required:
                    - lockedOutHolders
                    - uncopiedHolders
                    - refusingPeers
                  type: object
                  properties:
                    lockedOutHolders:
                      minimum: 0
                      maximum: 9007199254740991
                      description: Holders whose consent does not cover the new runtime.
                      type: integer
                    uncopiedHolders:
                      minimum: 0
                      maximum: 9007199254740991
                      description: Holders whose consent has no live copy on another pod.
                      type: integer
                    refusingPeers:
                      minimum: 0
                      maximum: 9007199254740991
                      description: Models and tools that would refuse the new runtime.
                      type: integer
                pods:
                  maxItems: 256
                  type: array
                  items:
                    required:
                      - name
                      - state
                      - holders
                    type: object
                    properties:
                      name:
                        maxLength: 253
                        type: string
                      state:
                        maxLength: 64
                        type: string
                      identity:
                        description: As the pod proved it to the operator.
                        maxLength: 64
                        type: string
                      holders:
                        minimum: 0
                        maximum: 9007199254740991
                        description: Holders placed on this pod.
                        type: integer
                      peers:
                        maxItems: 65
                        type: array
                        items:
                          required:
                            - name
                            - reachable
                            - attestation
                          type: object
                          properties:
                            name:
                              maxLength: 64
                              type: string
                            reachable:
                              type: boolean
                            attestation:
                              maxLength: 64
                              description: "`Attested`, `NotAttempted`, or why the peer was refused."
                              type: string
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name.matches(r'^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
              message: the name must be at most 40 lower-case letters, digits and "-", starting with a letter.
{{- end }}
