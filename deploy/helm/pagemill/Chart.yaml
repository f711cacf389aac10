apiVersion: v2
name: pagemill
description: A self-hosted OCR service, with pools of GPU workers that scale from zero
type: application
version: 0.1.0
appVersion: "0.1.0"
# Sidecar containers.
kubeVersion: ">=1.29.0-0"
