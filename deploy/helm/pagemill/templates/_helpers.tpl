{{- define "pagemill.name" -}}
{{- $name := ternary .Release.Name (printf "%s-pagemill" .Release.Name) (contains "pagemill" .Release.Name) -}}
{{- $name | trunc 30 | trimSuffix "-" -}}
{{- end }}

{{/* A model's name as part of an object's. The hash keeps apart names that would become alike. */}}
{{- define "pagemill.poolName" -}}
{{- $plain := regexReplaceAll "[^a-z0-9]+" (lower .model) "-" | trunc 19 | trimAll "-" -}}
{{- include "pagemill.name" .root }}-pool-{{ $plain }}{{ if ne $plain .model }}-{{ sha256sum .model | trunc 4 }}{{ end -}}
{{- end }}

{{/* These take a dict of `root` and, to narrow the selection, `component` and `model`. */}}
{{- define "pagemill.selector" -}}
app.kubernetes.io/name: pagemill
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .model }}
pagemill/model: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "pagemill.labels" -}}
{{ include "pagemill.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Each model's pool, with its defaults filled in and its `server`. */}}
{{- define "pagemill.pools" -}}
{{- if ne (empty .Values.profiles.file) (empty .Values.profiles.servers) }}
{{- fail "profiles.file and profiles.servers go together: make them with deploy/serving.py" }}
{{- end }}
{{- $servers := .Values.profiles.servers | default (.Files.Get "servers.yaml" | fromYaml) }}
{{- $wanted := .Values.pools | default (dict .Values.defaultModel dict) }}
{{- range $model := append (keys $wanted) .Values.defaultModel }}
{{- if not (hasKey $servers $model) }}
{{- fail (printf "There is no model %s. Choose one of: %s" $model (keys $servers | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- $pools := dict }}
{{- range $model, $fields := $wanted }}
{{- $pool := deepCopy $.Values.poolDefaults }}
{{- range $field, $value := $fields }}
{{- $_ := set $pool $field $value }}
{{- end }}
{{- $server := get $servers $model | deepCopy }}
{{- if hasPrefix ":" $server.image }}
{{- $repository := $.Values.image.vllmRepository | default (print $.Values.image.repository "-vllm") }}
{{- $_ := set $server "image" (print $repository $server.image) }}
{{- end }}
{{- $_ := set $pool "server" $server }}
{{- $_ := set $pools $model $pool }}
{{- end }}
{{- toYaml $pools }}
{{- end }}

{{- define "pagemill.settings" -}}
PAGEMILL_S3_BUCKET: {{ .Values.s3.bucket | quote }}
PAGEMILL_S3_ENDPOINT_URL: {{ .Values.s3.endpointUrl | quote }}
PAGEMILL_DEFAULT_MODEL: {{ .Values.defaultModel | quote }}
PAGEMILL_DRAIN_SECONDS: {{ .Values.drainSeconds | int | quote }}
PAGEMILL_PROFILES_FILE: /etc/pagemill/profiles.toml
PAGEMILL_METRICS_HOST: 0.0.0.0
PAGEMILL_METRICS_PORT: "9100"
{{- range $name, $value := .Values.settings }}
{{- /* `quote` alone would write a large number with an exponent. */}}
{{ $name }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end }}

{{/* The start of a pod template. Also takes `placement`, the component's values. */}}
{{- define "pagemill.pod" -}}
metadata:
  labels:
    {{- include "pagemill.labels" . | nindent 4 }}
  annotations:
    checksum/settings: {{ print (include "pagemill.settings" .root) .root.Values.profiles.file | sha256sum | quote }}
    {{- with .placement.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named `pagemill` or `vllm` would otherwise add variables that look like settings.
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- range $field, $value := pick .placement "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* Replicas on different nodes, where there are several. */}}
{{- define "pagemill.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "pagemill.selector" . | nindent 8 }}
{{- end }}

{{/* A container of Pagemill's image. Give it `args`: a `command` would replace the image's init. */}}
{{- define "pagemill.container" -}}
image: {{ printf "%s:%s" (required "Set image.repository to where you pushed deploy/Dockerfile's image" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: profiles, mountPath: /etc/pagemill, readOnly: true}
  - {name: cache, mountPath: /var/cache/pagemill}
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "pagemill.environment" -}}
{{- /* EKS adds the cluster's region to a container that has none here, and that beats envFrom. */ -}}
env:
  - {name: AWS_REGION, value: {{ .Values.s3.region | quote }}}
  - {name: AWS_DEFAULT_REGION, value: {{ .Values.s3.region | quote }}}
envFrom:
  - configMapRef: {name: {{ include "pagemill.name" . }}-settings}
  - secretRef: {name: {{ .Values.existingSecret | quote }}}
{{- end }}

{{/* For coordinators and workers, whose only port is that of their metrics. */}}
{{- define "pagemill.metricsPort" -}}
ports:
  - {name: metrics, containerPort: 9100}
startupProbe:
  httpGet: {path: /metrics, port: metrics}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /metrics, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{/* Takes a dict of `root` and, if it is not the release's, the ConfigMap with the `profiles`. */}}
{{- define "pagemill.volumes" -}}
- {name: profiles, configMap: {name: {{ .profiles | default (printf "%s-profiles" (include "pagemill.name" .root)) }}}}
- {name: cache, emptyDir: {}}
- {name: tmp, emptyDir: {}}
{{- range .root.Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Also takes `name`. A share, rounded up, never blocks the eviction of a lone pod. */}}
{{- define "pagemill.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  labels:
    {{- include "pagemill.labels" . | nindent 4 }}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pagemill.selector" . | nindent 6 }}
{{- end }}
