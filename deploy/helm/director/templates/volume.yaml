{{- if not (or .Values.state.uriKey .Values.state.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "director.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.state.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.state.size }}
{{- end }}
