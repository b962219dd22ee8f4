# The image that you have built from deploy/Dockerfile and pushed. Both repository and tag are required.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# director's config, as text. The chart sets director.state and director.secrets_dir. An edit reaches the running pods,
# which reload without a restart.
config: ""
# Other files to put beside it, such as scripts, by name.
files: {}
# The name of a Secret whose keys $secret{key} reads. An edit of it reloads too.
secret: ""

state:
  # The key in that Secret that holds a mongodb:// URI. With one, the replicas form a cluster and need no volume.
  uriKey: ""
  # Otherwise the state is on a volume, which is kept when the release is removed.
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# More than one needs state.uriKey.
replicas: 1
# For the disruption budget, which is made when there are several replicas.
maxUnavailable: 1

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

resources:
  requests: { cpu: 250m, memory: 256Mi }

# Set these to null where the platform chooses the user, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

serviceAccountName: ""
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
