# docs/helm.md explains these. No value is a secret: each secret is named, and read from the release's namespace.

# The two images of deploy/docker, built from one commit.
image: ""
guestImage: ""
imagePullPolicy: IfNotPresent
# For the server's image. Those for sandboxes go in config.kubernetes.image_pull_secrets.
imagePullSecrets: []

secrets:
  # Its key "url" holds the URL of the PostgreSQL database.
  database: ""
  # Its key "master.key" holds the vaults' master key.
  masterKey: ""
  # Each key of these becomes a variable of the server's, such as ANTHROPIC_API_KEY or AWS_ACCESS_KEY_ID.
  env: []
  # A kubernetes.io/tls Secret.
  tls: ""
# In place of secrets.tls: a proxy in front ends TLS.
tlsEndedByProxy: false

sandboxes:
  # What sessions run in.
  image: ""
  # proxy or capture.
  network: proxy
  # The default is the release's namespace and "-sandboxes".
  namespace: ""
  createNamespace: true

# More of paddockd.toml. It needs storage.url, unless there is a storageClaim.
config: {}
# Files beside paddockd.toml, by name, such as a ceiling for config.defaults.policy.
files: {}
# A ReadWriteMany PersistentVolumeClaim, in place of S3.
storageClaim: ""

replicas: 2
resources:
  requests: { cpu: 250m, memory: 512Mi }
# The most that a replica keeps on its node: the files of its sessions, and its cache.
dataSize: 50Gi
# For turns to settle and sessions to be saved. It must be well above config.limits.shutdown.
terminationGracePeriodSeconds: 120
disruptionBudget:
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 7420
  annotations: {}
# NetworkPolicy peers. If there are any, only they may connect to the server.
allowFrom: []

# These are for the server's Pods. Those for sandboxes go in config.kubernetes.
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
