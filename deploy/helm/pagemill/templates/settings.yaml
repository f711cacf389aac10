{{- $name := include "pagemill.name" . }}
{{- $labels := include "pagemill.labels" (dict "root" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-settings
  labels:
    {{- $labels | nindent 4 }}
data:
  {{- include "pagemill.settings" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-profiles
  labels:
    {{- $labels | nindent 4 }}
data:
  profiles.toml: {{ .Values.profiles.file | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-fitting
  labels:
    {{- $labels | nindent 4 }}
data:
  fitting.py: {{ .Files.Get "fitting.py" | quote }}
