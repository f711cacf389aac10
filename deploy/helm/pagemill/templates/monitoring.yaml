{{- define "pagemill.monitoringMetadata" -}}
metadata:
  name: {{ include "pagemill.name" . }}
  labels:
    {{- include "pagemill.labels" (dict "root" .) | nindent 4 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.monitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pagemill.monitoringMetadata" . }}
spec:
  selector:
    matchLabels:
      {{- include "pagemill.selector" (dict "root" . "component" "api") | nindent 6 }}
  endpoints:
    - port: http
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "pagemill.monitoringMetadata" . }}
spec:
  selector:
    matchLabels:
      {{- include "pagemill.selector" (dict "root" .) | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pagemill.monitoringMetadata" . }}
spec:
  {{- .Files.Get "monitoring/alerts.yml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pagemill.name" . }}-dashboard
  labels:
    {{- include "pagemill.labels" (dict "root" .) | nindent 4 }}
    grafana_dashboard: "1"
data:
  pagemill.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
