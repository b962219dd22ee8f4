{{- $cluster := not (empty .Values.state.uriKey) }}
{{- if and (gt (int .Values.replicas) 1) (not $cluster) }}
{{- fail "several replicas must share their state; set state.uriKey, or replicas: 1" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "director.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A state folder has one holder at a time.
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" $cluster }}
  selector:
    matchLabels: {{- include "director.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "director.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      securityContext:
        {{- $fixed := dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- mergeOverwrite $fixed (default dict .Values.podSecurityContext) | toYaml | nindent 8 }}
      containers:
        - name: director
          image: "{{ required "image.repository is empty; name the image that you have pushed" .Values.image.repository }}:{{ required "image.tag is empty; name the image's tag" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, /etc/director/director.yaml, --listen, ":9750"]
          env: {{- toYaml .Values.env | nindent 12 }}
          ports:
            - { name: http, containerPort: 9750 }
          # A server that is away makes director unready, and is no reason to restart it.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # Whole folders, since a subPath would never see an edit.
            - { name: config, mountPath: /etc/director, readOnly: true }
            {{- if .Values.secret }}
            - { name: secrets, mountPath: /run/secrets/director, readOnly: true }
            {{- end }}
            - { name: state, mountPath: /var/lib/director }
            - { name: tmp, mountPath: /tmp }
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "director.name" . | quote }} }
        {{- with .Values.secret }}
        - name: secrets
          secret: { secretName: {{ quote . }} }
        {{- end }}
        - name: state
          {{- if $cluster }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: { claimName: {{ default (include "director.name" .) .Values.state.existingClaim | quote }} }
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $cluster }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "director.selector" . | nindent 14 }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
