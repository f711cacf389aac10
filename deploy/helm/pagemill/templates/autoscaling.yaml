{{- if .Values.autoscaling.enabled }}
{{- $release := include "pagemill.name" . }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $release }}
  labels:
    {{- include "pagemill.labels" (dict "root" .) | nindent 4 }}
spec:
  secretTargetRef:
    - parameter: connection
      name: {{ .Values.existingSecret | quote }}
      key: {{ .Values.autoscaling.databaseUrlKey | quote }}
{{- range $model, $pool := include "pagemill.pools" . | fromYaml }}
{{- $name := include "pagemill.poolName" (dict "root" $ "model" $model) }}
{{- if gt (int $pool.minReplicas) (int $pool.maxReplicas) }}
{{- fail (printf "The pool %s has more minReplicas than maxReplicas" $model) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" (dict "root" $ "component" "worker" "model" $model) | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ $pool.minReplicas | int }}
  maxReplicaCount: {{ $pool.maxReplicas | int }}
  pollingInterval: {{ $.Values.autoscaling.pollingSeconds | int }}
  cooldownPeriod: {{ $pool.cooldownSeconds | int }}
  advanced:
    horizontalPodAutoscalerConfig:
      # KEDA's own name for it could pass 63 characters.
      name: {{ $name }}
      behavior:
        scaleDown: {stabilizationWindowSeconds: {{ min $pool.cooldownSeconds 3600 }}}
  triggers:
    - type: postgresql
      metricType: AverageValue
      authenticationRef: {name: {{ $release }}}
      metadata:
        # Not the queue's length: it holds only a few tickets, and none while there is no worker.
        # Running pages count, so that the last pod stays until its pages are done.
        query: >-
          SELECT coalesce(sum(pages_pending + pages_running), 0)
          {{- if $pool.server.extracts }}
          + (SELECT count(*) FROM jobs WHERE stage = 'extract' AND extraction_model = '{{ $model }}')
          {{- end }}
          FROM jobs WHERE stage = 'recognise' AND page_model = '{{ $model }}'
        targetQueryValue: {{ $pool.pagesPerPod | int | quote }}
        activationTargetQueryValue: "0"
{{- end }}
{{- end }}
