{{- if and .Values.state.uriKey (not .Values.secret) }}
{{- fail "state.uriKey names a key of a Secret; set secret to that Secret's name" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "director.metadata" . | nindent 2 }}
data:
  # The chart's settings come last, so that the lines in director's messages are those of your config.
  director.yaml: |2
    {{- required "config is empty; give director's config as text, as in --set-file config=director.yaml" .Values.config | trimPrefix "\uFEFF" | replace "\r\n" "\n" | nindent 4 }}
    ---
    director:
      state: {{ ternary "/var/lib/director/state" (printf "$secret{%s}" .Values.state.uriKey) (empty .Values.state.uriKey) | quote }}
      secrets_dir: /run/secrets/director
  {{- range $name, $content := .Values.files }}
  {{ $name | quote }}: {{ $content | quote }}
  {{- end }}
