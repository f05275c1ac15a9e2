{{/*
Most templates take a component: a dict of
  root    the chart's context
  role    scheduler or rebalancer
  values  the values of that name
and whatever else each names.
*/}}

{{- define "berth.name" -}}
{{- $release := .root.Release.Name -}}
{{- $base := .root.Values.fullnameOverride | default (ternary $release (print $release "-berth") (contains "berth" $release)) -}}
{{ $base | trunc 52 | trimSuffix "-" }}-{{ .role }}
{{- end }}

{{/* Releases of one name in two namespaces must not share what lies outside them. */}}
{{- define "berth.clusterName" -}}
{{ .root.Release.Namespace }}:{{ include "berth.name" . }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "berth.metadata" -}}
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
{{- end }}
