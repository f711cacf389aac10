{{- $release := include "pagemill.name" . }}
{{- range $model, $pool := include "pagemill.pools" . | fromYaml }}
{{- $name := include "pagemill.poolName" (dict "root" $ "model" $model) }}
{{- $this := dict "root" $ "name" $name "component" "worker" "model" $model "placement" $pool }}
{{- $slots := $pool.slots | default $pool.server.slots | toString }}
{{- $worker := list "pagemill" "worker" "--model" $model "--server" "http://127.0.0.1:8000" }}
{{- if ne $slots "auto" }}
{{- $worker = concat $worker (list "--slots" $slots) }}
{{- end }}
{{- /* The cloud role is the worker's. These webhooks would hand it to every container. */}}
{{- $skipped := dict "eks.amazonaws.com/skip-containers" "sidecar" "azure.workload.identity/skip-containers" "sidecar" }}
{{- $_ := set $pool "podAnnotations" (merge (deepCopy $pool.podAnnotations) $skipped) }}
{{- $command := concat $pool.server.command $pool.sidecarFlags }}
{{- $resources := deepCopy $pool.sidecarResources }}
{{- if $pool.server.image }}
{{- $_ := set $pool.podAnnotations "checksum/fitting" ($.Files.Get "fitting.py" | sha256sum) }}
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
            - {name: fitting, mountPath: /etc/fitting, readOnly: true}
          {{- else }}
          args: {{ toJson $command }}
          {{- include "pagemill.container" $ | nindent 10 }}
          {{- end }}
            {{- /* Both branches end in their list of mounts. */}}
            {{- range $pool.sidecarVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          env:
            {{- /* By name, so that the operator's replace the chart's: a name may stand only once. */}}
            {{- $variables := dict }}
            {{- range $variable, $value := set $pool.server.environment "SLOTS" $slots }}
            {{- $_ := set $variables $variable (dict "name" $variable "value" $value) }}
            {{- end }}
            {{- if $pool.server.image }}
            {{- $token := dict "name" $.Values.existingSecret "key" "HF_TOKEN" "optional" true }}
            {{- $_ := set $variables "HF_TOKEN" (dict "name" "HF_TOKEN" "valueFrom" (dict "secretKeyRef" $token)) }}
            {{- else }}
            {{- $_ := set $variables "PAGEMILL_PROFILES_FILE" (dict "name" "PAGEMILL_PROFILES_FILE" "value" "/etc/pagemill/profiles.toml") }}
            {{- end }}
            {{- range $pool.sidecarEnv }}
            {{- $_ := unset $variables .name }}
            - {{ toJson . }}
            {{- end }}
            {{- range $variables }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $resources }}
          # The server has no key and listens on loopback only, where an httpGet cannot reach it.
          {{- $health := list "curl" "--noproxy" "*" "--fail" "--silent" "http://127.0.0.1:8000/health" | toJson }}
          {{- $token := `{"messages": [{"role": "user", "content": "."}], "max_tokens": 1}` }}
          {{- $ask := list "curl" "--noproxy" "*" "--silent" "--header" "Content-Type: application/json" "--data" $token "http://127.0.0.1:8000/v1/chat/completions" | toJson }}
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
          args: {{ toJson $worker }}
          {{- include "pagemill.container" $ | nindent 10 }}
          {{- include "pagemill.environment" $ | nindent 10 }}
          {{- include "pagemill.metricsPort" $ | nindent 10 }}
          resources: {{ toJson $pool.resources }}
      volumes:
        {{- include "pagemill.volumes" $this | nindent 8 }}
        {{- if $pool.server.image }}
        - {{ set ($pool.modelCache | default (dict "emptyDir" dict) | deepCopy) "name" "models" | toJson }}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
        - {name: fitting, configMap: {name: {{ $release }}-fitting}}
        {{- end }}
        {{- range $pool.sidecarVolumes }}
        - {{ toJson . }}
        {{- end }}
---
{{ include "pagemill.disruptionBudget" $this }}
{{- end }}
