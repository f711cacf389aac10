{{- $name := printf "%s-migrate" (include "pagemill.name" .) }}
{{- $this := dict "root" . "component" "migrate" "placement" .Values.coordinator }}
# A hook runs before the release's other objects exist, so it brings its own copy of the profiles.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  profiles.toml: {{ .Values.profiles.file | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels:
    {{- include "pagemill.labels" $this | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "pagemill.pod" $this | nindent 4 }}
      restartPolicy: Never
      {{- if .Values.autoscaling.enabled }}
      # Only a pod can see the URL. KEDA would report it on its own objects alone, and never scale.
      initContainers:
        - name: check-keda-url
          args:
            - sh
            - -c
            - |
              case ${URL%%:*} in *+*)
                echo "KEDA cannot read a URL that names a driver. In the Secret, begin $KEY with postgresql://, which Pagemill takes too." >&2
                exit 78
              esac
          {{- include "pagemill.container" . | nindent 10 }}
          env:
            - {name: KEY, value: {{ .Values.autoscaling.databaseUrlKey | quote }}}
            - name: URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.existingSecret | quote }}, key: {{ .Values.autoscaling.databaseUrlKey | quote }}}
          resources: {{ toJson .Values.coordinator.resources }}
      {{- end }}
      containers:
        - name: migrate
          args: [pagemill, migrate]
          {{- include "pagemill.container" . | nindent 10 }}
          env:
            - {name: PAGEMILL_PROFILES_FILE, value: /etc/pagemill/profiles.toml}
            - name: PAGEMILL_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.existingSecret | quote }}, key: PAGEMILL_DATABASE_URL}
          resources: {{ toJson .Values.coordinator.resources }}
      volumes:
        {{- include "pagemill.volumes" (dict "root" . "profiles" $name) | nindent 8 }}
