{{- define "director.name" -}}
{{- ternary .Release.Name (printf "%s-director" .Release.Name) (contains "director" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "director.selector" -}}
app.kubernetes.io/name: director
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "director.labels" -}}
{{ include "director.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "director.metadata" -}}
name: {{ include "director.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "director.labels" . | nindent 2 }}
{{- end -}}
