apiVersion: v1
kind: Service
metadata: {{- include "director.metadata" . | nindent 2 }}
spec:
  # The console and the metrics are needed most while director is not ready.
  publishNotReadyAddresses: true
  selector: {{- include "director.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 9750, targetPort: http }
