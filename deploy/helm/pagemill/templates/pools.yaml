{{- $release := include "pagemill.name" . }}
{{- range $model, $pool := include "pagemill.pools" . | fromYaml }}
{{- $name := include "pagemill.poolName" (dict "root" $ "model" $model) }}
{{- $this := dict "root" $ "name" $name "component" "worker" "model" $model "placement" $pool }}
{{- $slots := $pool.slots | default $pool.server.slots | int | quote }}
{{- $command := concat $pool.server.command $pool.sidecarFlags }}
{{- $resources := deepCopy $pool.sidecarResources }}
{{- if $pool.server.image }}
{{- $_ := set $resources "limits" (set ($resources.limits | default dict) $pool.gpuResource 1) }}
{{- $_ := set $pool "tolerations" (append $pool.tolerations (dict "key" $pool.gpuResource "operator" "Exists" "effect" "NoSchedule")) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
spec:
  {{- if not $.Values.autoscaling.enabled }}
  replicas: {{ $pool.replicas | int }}
  {{- end }}
  progressDeadlineSeconds: {{ add $pool.loadSeconds 600 }}
  strategy:
    # There may be no spare GPU for a new pod until an old one has gone.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  selector:
    matchLabels:
      {{- include "pagemill.selector" $this | nindent 6 }}
  template:
    {{- include "pagemill.pod" $this | nindent 4 }}
      serviceAccountName: {{ $release }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 30 }}
      initContainers:
        - name: sidecar
          # This makes it a sidecar container: started before the worker, and stopped after it.
          restartPolicy: Always
          {{- if $pool.server.image }}
          image: {{ $pool.sidecarImage | default $pool.server.image | quote }}
          command: {{ toJson $command }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            # The image's own unprivileged user.
            runAsUser: 2000
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /home/vllm/.cache}
            - {name: shared-memory, mountPath: /dev/shm}
          {{- else }}
          args: {{ toJson $command }}
          {{- include "pagemill.container" $ | nindent 10 }}
          {{- end }}
          env:
            - {name: SLOTS, value: {{ $slots }}}
            {{- range $variable, $value := $pool.server.environment }}
            - {name: {{ $variable }}, value: {{ $value | quote }}}
            {{- end }}
            {{- if $pool.server.image }}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: HF_TOKEN, optional: true}
            {{- else }}
            - {name: PAGEMILL_PROFILES_FILE, value: /etc/pagemill/profiles.toml}
            {{- end }}
          resources: {{ toJson $resources }}
          # The server has no key and listens on loopback only, where an httpGet cannot reach it.
          {{- $health := list "curl" "--fail" "--silent" "http://127.0.0.1:8000/health" | toJson }}
          {{- $token := `{"messages": [{"role": "user", "content": "."}], "max_tokens": 1}` }}
          {{- $ask := list "curl" "--silent" "--header" "Content-Type: application/json" "--data" $token "http://127.0.0.1:8000/v1/chat/completions" | toJson }}
          startupProbe:
            exec: {command: {{ $health }}}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: {{ div (add $pool.loadSeconds 2) 3 }}
          # /health goes on answering in front of a stuck engine. Any reply to this will do.
          livenessProbe:
            exec: {command: {{ $ask }}}
            periodSeconds: 30
            # It waits for a slot, behind the slowest pages.
            timeoutSeconds: 300
            failureThreshold: 2
      containers:
        - name: worker
          args: [pagemill, worker, --model, {{ $model | quote }}, --server, "http://127.0.0.1:8000", --slots, {{ $slots }}]
          {{- include "pagemill.container" $ | nindent 10 }}
          {{- include "pagemill.environment" $ | nindent 10 }}
          {{- include "pagemill.metricsPort" $ | nindent 10 }}
          resources: {{ toJson $pool.resources }}
      volumes:
        {{- include "pagemill.volumes" (printf "%s-profiles" $release) | nindent 8 }}
        {{- if $pool.server.image }}
        - {{ set ($pool.modelCache | default (dict "emptyDir" dict) | deepCopy) "name" "models" | toJson }}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
        {{- end }}
---
{{ include "pagemill.disruptionBudget" $this }}
{{- end }}
