{{- $operator := dict "root" . "component" "operator" "replicas" .Values.replicas }}
{{- $ledger := .Values.ledger }}
{{- $collateral := .Values.collateral }}
{{- if and $ledger.stdout $ledger.claim }}{{ fail "Set ledger.stdout or ledger.claim, not both." }}{{ end }}
{{- if and .Values.askWebhook.url .Values.askWebhook.secret }}{{ fail "Set askWebhook.url or askWebhook.secret, not both." }}{{ end }}
{{ include "holdfast.workload" $operator }}
            - --lease-name={{ include "holdfast.name" $operator }}
            - --lease-seconds={{ .Values.leaseSeconds }}
            - --allowed-runtime-classes={{ join "," .Values.allowedRuntimeClasses }}
            {{- if .Values.allowSimulated }}
            - --allow-simulated
            {{- end }}
            {{- if .Values.monitoring.objectMetrics }}
            - --object-metrics
            {{- end }}
            {{- if or $ledger.stdout $ledger.claim }}
            - --ledger-file={{ ternary "-" "/ledger/ledger.jsonl" $ledger.stdout }}
            {{- end }}
            {{- if $collateral.configMap }}
            - --collateral-dir=/collateral
            {{- end }}
            {{- range $flag, $url := dict "amd-url" $collateral.amdUrl "intel-url" $collateral.intelUrl "ledger-otlp-url" $ledger.otlp.url "ask-webhook" .Values.askWebhook.url }}
            {{- if $url }}
            - {{ printf "--%s=%s" $flag $url | quote }}
            {{- end }}
            {{- end }}
          env:
            # V8 would otherwise give 100 MB or more to short-lived objects.
            - { name: NODE_OPTIONS, value: --max-semi-space-size=8 }
            {{- with $ledger.otlp.headersSecret }}
            - name: HOLDFAST_LEDGER_OTLP_HEADERS
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: headers }
            {{- end }}
            {{- with .Values.askWebhook.secret }}
            - name: HOLDFAST_ASK_WEBHOOK
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: url }
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
          resources: {{ toJson .Values.resources }}
      {{- if or $ledger.claim $collateral.configMap }}
          volumeMounts:
            {{- if $ledger.claim }}
            - { name: ledger, mountPath: /ledger }
            {{- end }}
            {{- if $collateral.configMap }}
            - { name: collateral, mountPath: /collateral, readOnly: true }
            {{- end }}
      volumes:
        {{- with $ledger.claim }}
        - name: ledger
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
        {{- with $collateral.configMap }}
        - name: collateral
          configMap: { name: {{ quote . }} }
        {{- end }}
      {{- end }}
