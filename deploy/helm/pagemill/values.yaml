# docs/kubernetes.md is the manual.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # Where you pushed the image of deploy/vllm.Dockerfile, under the tag that servers.yaml names.
  # By default `repository` with -vllm after it.
  vllmRepository: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create. It holds PAGEMILL_DATABASE_URL, PAGEMILL_REDIS_URL and
# PAGEMILL_SECRET_KEY; AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, unless the service account has a
# role; and HF_TOKEN, if the weights need one.
existingSecret: pagemill

s3:
  bucket: pagemill
  region: us-east-1
  # Empty for AWS.
  endpointUrl: ""

defaultModel: lightonocr-2
# How long a worker may go on with its pages once it is told to stop.
drainSeconds: 60
# Any other setting of docs/settings.md, such as `PAGEMILL_RETENTION_DAYS: 7`.
settings: {}
# For every container of Pagemill's image, as Kubernetes writes them: a private CA, for example.
volumes: []
volumeMounts: []

# Your own profiles. `deploy/serving.py helm PROFILES.toml` prints both fields.
profiles:
  file: ""
  servers: {}

serviceAccount:
  annotations: {}

api:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecret: ""
    annotations: {}

coordinator:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}

# One pool for each model, under the model's name. A field here replaces that of `poolDefaults`.
# When there is none, `defaultModel` gets a pool.
pools: {}

poolDefaults:
  # Without autoscaling.
  replicas: 1
  # With it.
  minReplicas: 0
  maxReplicas: 4
  # The pool grows by one pod for each this many unfinished pages. Aim at what a pod reads in the
  # time that a new one takes to start.
  pagesPerPod: 1000
  # How long a pod stays after it was last needed.
  cooldownSeconds: 300
  # How long the weights may take to download and load.
  loadSeconds: 1800
  # Requests that the server runs at once. With 0 they follow the card's memory.
  slots: 0
  # One of these is given to each vLLM sidecar, and its taint is tolerated.
  gpuResource: nvidia.com/gpu
  # Replaces the image of vLLM. It needs the user 2000.
  sidecarImage: ""
  # Added to the server's command.
  sidecarFlags: []
  # Added to the server's container and pod, as Kubernetes writes them: for a proxy, a mirror of the
  # Hub, a private CA or weights on a disk.
  sidecarEnv: []
  sidecarVolumes: []
  sidecarVolumeMounts: []
  sidecarResources:
    requests: {cpu: "2", memory: 8Gi}
  # Any volume source. Without one, each new pod downloads the weights.
  modelCache: {}
  resources:
    requests: {cpu: "1", memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}

# Needs KEDA.
autoscaling:
  enabled: false
  pollingSeconds: 10
  # The key in `existingSecret` of the URL with which KEDA reads the ledger.
  databaseUrlKey: PAGEMILL_DATABASE_URL

monitoring:
  # A ServiceMonitor and a PodMonitor; a PrometheusRule. They need the Prometheus operator.
  monitors: false
  alerts: false
  # What your Prometheus selects those by.
  labels: {}
  # A ConfigMap with the label that Grafana's dashboard sidecar looks for.
  dashboard: false
