{{- $release := include "pagemill.name" . }}
{{- $name := printf "%s-api" $release }}
{{- $this := dict "root" . "name" $name "component" "api" "placement" .Values.api }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels:
      {{- include "pagemill.selector" $this | nindent 6 }}
  template:
    {{- include "pagemill.pod" $this | nindent 4 }}
      {{- include "pagemill.spread" $this | nindent 6 }}
      serviceAccountName: {{ $release }}
      terminationGracePeriodSeconds: 35
      containers:
        - name: api
          args: [pagemill, api, --host, 0.0.0.0, --port, "8080"]
          {{- include "pagemill.container" . | nindent 10 }}
          {{- include "pagemill.environment" . | nindent 10 }}
          resources: {{ toJson .Values.api.resources }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
      volumes:
        {{- include "pagemill.volumes" $this | nindent 8 }}
---
{{ include "pagemill.disruptionBudget" $this }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
  annotations: {{ toJson .Values.api.service.annotations }}
spec:
  type: {{ .Values.api.service.type }}
  ports:
    - {name: http, port: {{ .Values.api.service.port }}, targetPort: http}
  selector:
    {{- include "pagemill.selector" $this | nindent 4 }}
{{- with .Values.api.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ .host | quote }}], secretName: {{ .tlsSecret | quote }}}
  {{- end }}
  rules:
    - host: {{ required "Set api.ingress.host" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- end }}
{{- end }}
