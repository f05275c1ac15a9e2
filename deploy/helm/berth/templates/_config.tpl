{{/* A whole KubeSchedulerConfiguration from .config. A profile without a name gets .name. */}}
{{- define "berth.configuration" -}}
{{- $config := merge (deepCopy (.config | default dict)) (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") -}}
{{- $profiles := list -}}
{{- range $config.profiles | default (list dict) -}}
{{- $profiles = append $profiles (merge . (dict "schedulerName" $.name)) -}}
{{- end -}}
{{ toYaml (set $config "profiles" $profiles) }}
{{- end }}

{{/* The scheduler's configuration, from the chart's context. A shadow judges kube-scheduler. */}}
{{- define "berth.schedulerConfiguration" -}}
{{- with .Values.scheduler -}}
{{ include "berth.configuration" (dict "config" .config "name" (ternary "default-scheduler" .name (eq true .shadow))) }}
{{- end -}}
{{- end }}

{{/* The names of a configuration's profiles, with spaces between. */}}
{{- define "berth.schedulerNames" -}}
{{ range $i, $profile := .profiles }}{{ if $i }} {{ end }}{{ $profile.schedulerName }}{{ end }}
{{- end }}
