{{- $release := include "pagemill.name" . }}
{{- $name := printf "%s-coordinator" $release }}
{{- $this := dict "root" . "name" $name "component" "coordinator" "placement" .Values.coordinator }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
spec:
  replicas: {{ .Values.coordinator.replicas }}
  selector:
    matchLabels:
      {{- include "pagemill.selector" $this | nindent 6 }}
  template:
    {{- include "pagemill.pod" $this | nindent 4 }}
      {{- include "pagemill.spread" $this | nindent 6 }}
      serviceAccountName: {{ $release }}
      containers:
        - name: coordinator
          args: [pagemill, coordinator]
          {{- include "pagemill.container" . | nindent 10 }}
          {{- include "pagemill.environment" . | nindent 10 }}
          {{- include "pagemill.metricsPort" . | nindent 10 }}
          resources: {{ toJson .Values.coordinator.resources }}
      volumes:
        {{- include "pagemill.volumes" $this | nindent 8 }}
---
{{ include "pagemill.disruptionBudget" $this }}
