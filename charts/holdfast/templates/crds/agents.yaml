{{- /* Generated from crds/ by scripts/generate.ts. */ -}}
{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.holdfast.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: holdfast.dev
  names:
    kind: Agent
    listKind: AgentList
    plural: agents
    singular: agent
    categories:
      - holdfast
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Holder
          type: string
          jsonPath: ".spec.holder"
        - name: Ready
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
        - name: State
          type: string
          jsonPath: ".status.state"
        - name: Trigger
          type: string
          jsonPath: ".status.trigger"
        - name: Last Run
          type: string
          jsonPath: ".status.lastRuns[0].outcome"
        - name: Next Run
          type: string
          jsonPath: ".status.nextRunTime"
        - name: Today
          type: integer
          jsonPath: ".status.runsToday"
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: "An agent of one holder: what it does, and when it runs."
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
                - holder
              type: object
              properties:
                holder:
                  maxLength: 253
                  description: The Holder, in this namespace, that owns the agent. Cannot change.
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$')
                      message: must be at most 63 lower-case letters, digits, "-" and ".", such as alice.
                    - rule: self == oldSelf
                      message: "cannot change: its runs and files belong to that holder. Create another Agent."
                name:
                  maxLength: 64
                  description: The folder's name, unique per holder. Defaults to `metadata.name`.
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[^./\\\x00-\x20\x7f-\x9f]([^/\\\x00-\x1f\x7f-\x9f]*[^/\\\x00-\x20\x7f-\x9f])?$')
                      message: "must be a folder name: no slash or control character, no leading dot, and no space at either end."
                instructions:
                  maxLength: 262144
                  description: "What the agent is and does: `agent.md`."
                  type: string
                prompt:
                  default: Do the work that your instructions describe.
                  description: The message that opens each run.
                  maxLength: 65536
                  type: string
                trigger:
                  description: What starts a run. Absent means on request only.
                  type: object
                  properties:
                    every:
                      description: A fixed interval from 1s to 366d. The first run is at once.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[+]?(0|(([0-9]+[.][0-9]*|[.]?[0-9]+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$')
                          message: is not a duration. Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.
                        - rule: "!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('1000ms') && duration(self) <= duration('31622400000ms'))"
                          message: must be between 1s and 366d.
                    at:
                      description: Five-field cron, or `@daily` and its kin.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(@yearly|@annually|@monthly|@weekly|@daily|@midnight|@hourly|([0-9*?,/-]+ +){3}[0-9A-Za-z*?,/-]+ +[0-9A-Za-z*?,/-]+)$')
                          message: is not a five-field cron schedule. Write minute, hour, day of month, month and day of week, such as "0 17 * * FRI", or @daily.
                    timeZone:
                      description: The IANA time zone of `at`. Absent means UTC.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[A-Za-z][A-Za-z0-9_+/-]*$')
                          message: is not a time zone. Use an IANA name, such as Europe/Berlin, America/New_York or UTC.
                        - rule: timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0
                          message: Use an IANA name, such as Europe/Berlin, America/New_York or UTC.
                    feed:
                      description: A change feed, as `<server>.<call>`.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z][a-z0-9_-]*\.[A-Za-z0-9_.-]+$')
                          message: must name a change feed as <server>.<call>, such as mail.changes.
                  x-kubernetes-validations:
                    - rule: "[has(self.every), has(self.at), has(self.feed)].exists_one(x, x)"
                      message: needs exactly one of every, at and feed. For an agent that runs on request only, leave it out.
                    - rule: has(self.at) || !has(self.timeZone)
                      message: applies only to an "at" trigger. Remove it.
                      fieldPath: ".timeZone"
                debounce:
                  default: 2m
                  description: How long a feed must be quiet before a run. A steady stream waits five times this at most.
                  maxLength: 32
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[+]?(0|(([0-9]+[.][0-9]*|[.]?[0-9]+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$')
                      message: is not a duration. Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.
                    - rule: "!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('0ms') && duration(self) <= duration('31622400000ms'))"
                      message: must be between 0s and 366d.
                minInterval:
                  description: The least time from one start to the next. Absent means 10m for a feed, and none for a timer.
                  maxLength: 32
                  type: string
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[+]?(0|(([0-9]+[.][0-9]*|[.]?[0-9]+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$')
                      message: is not a duration. Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.
                    - rule: "!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('0ms') && duration(self) <= duration('31622400000ms'))"
                      message: must be between 0s and 366d.
                runOnRequest:
                  default: false
                  description: Whether the cluster may ask for a run. The holder always may.
                  type: boolean
                skills:
                  default: {}
                  description: "The agent's own skills: by name, each file's path and text."
                  maxProperties: 64
                  type: object
                  additionalProperties:
                    maxProperties: 256
                    type: object
                    additionalProperties:
                      maxLength: 262144
                      type: string
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[a-z0-9]+(-[a-z0-9]+)*$'))
                      message: each key must be lower-case words joined by hyphens, such as inbox-triage.
                tools:
                  description: The tool servers that it may use. Absent means all of the harness's.
                  maxItems: 32
                  type: array
                  items:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                      - rule: self.matches(r'^[a-z][a-z0-9]*([_-][a-z0-9]+)*$')
                        message: 'must be a tool server name such as mail or web_search: lower-case words joined by "_" or "-".'
                limits:
                  description: These can only lower the harness's and the holder's limits.
                  default: {}
                  type: object
                  properties:
                    runsPerDay:
                      description: Runs per UTC day.
                      minimum: 1
                      maximum: 1000000
                      type: integer
                    tokensPerDay:
                      description: Tokens per UTC day.
                      minimum: 1
                      maximum: 1000000000000
                      type: integer
                policy:
                  description: The agent's rules for its tool calls.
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
                paused:
                  default: false
                  description: Start no run. Not signed.
                  type: boolean
                signature:
                  default: ""
                  description: The holder's or their publisher's signature, from `holdfast sign`.
                  maxLength: 4096
                  type: string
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
                desiredDigest:
                  description: The digest of the definition in the spec.
                  maxLength: 64
                  type: string
                acceptedDigest:
                  description: The digest of the definition in force.
                  maxLength: 64
                  type: string
                trigger:
                  description: The accepted trigger, such as `every 2h`.
                  maxLength: 320
                  type: string
                schedule:
                  description: The accepted schedule, with its defaults resolved.
                  required:
                    - since
                    - debounceSeconds
                    - minIntervalSeconds
                    - runsPerDay
                  type: object
                  properties:
                    since:
                      maxLength: 40
                      description: "When the trigger was accepted: the anchor of `every`."
                      type: string
                    debounceSeconds:
                      type: number
                    minIntervalSeconds:
                      type: number
                    runsPerDay:
                      minimum: 0
                      maximum: 9007199254740991
                      description: The lowest of the caps of harness, holder and agent.
                      type: integer
                nextRunTime:
                  description: When the next run is due, or when a spent cap resets.
                  maxLength: 40
                  type: string
                runsToday:
                  description: Runs admitted in this UTC day, requested ones included.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                tokensToday:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                admittedSlots:
                  description: Slots that became runs, since the agent was first accepted.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                skippedSlots:
                  description: Timer slots that were missed and not caught up.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                waitingChanges:
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                setAsideChanges:
                  description: Changes whose runs failed repeatedly.
                  minimum: 0
                  maximum: 9007199254740991
                  type: integer
                activeRun:
                  required:
                    - id
                    - cause
                  type: object
                  properties:
                    id:
                      maxLength: 64
                      type: string
                    cause:
                      maxLength: 16
                      description: "What started it: `timer`, `feed` or `request`."
                      type: string
                    dueAt:
                      maxLength: 40
                      type: string
                    admittedAt:
                      maxLength: 40
                      type: string
                    startedAt:
                      maxLength: 40
                      type: string
                    endedAt:
                      maxLength: 40
                      type: string
                    outcome:
                      description: "`Succeeded`, `Failed`, `TimedOut`, `Cancelled` or `Lost`."
                      maxLength: 64
                      type: string
                    reason:
                      maxLength: 64
                      type: string
                    tokens:
                      minimum: 0
                      maximum: 9007199254740991
                      type: integer
                lastRuns:
                  description: Newest first.
                  maxItems: 10
                  type: array
                  items:
                    required:
                      - id
                      - cause
                    type: object
                    properties:
                      id:
                        maxLength: 64
                        type: string
                      cause:
                        maxLength: 16
                        description: "What started it: `timer`, `feed` or `request`."
                        type: string
                      dueAt:
                        maxLength: 40
                        type: string
                      admittedAt:
                        maxLength: 40
                        type: string
                      startedAt:
                        maxLength: 40
                        type: string
                      endedAt:
                        maxLength: 40
                        type: string
                      outcome:
                        description: "`Succeeded`, `Failed`, `TimedOut`, `Cancelled` or `Lost`."
                        maxLength: 64
                        type: string
                      reason:
                        maxLength: 64
                        type: string
                      tokens:
                        minimum: 0
                        maximum: 9007199254740991
                        type: integer
                lastHandledRunRequest:
                  description: Echoes `holdfast.dev/run-requested-at`.
                  maxLength: 128
                  type: string
                lastHandledCancelRequest:
                  description: Echoes `holdfast.dev/cancel-requested-at`.
                  maxLength: 128
                  type: string
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              message: 'the name must be a Kubernetes name: lower-case letters, digits, "-" and ".".'
            - rule: has(self.spec.name) || size(self.metadata.name) <= 64
              message: is needed when metadata.name is longer than 64 characters. Set it to a shorter folder name.
              fieldPath: ".spec.name"
{{- end }}
