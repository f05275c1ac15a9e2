{{- /* It proves each move on a simulation of the cluster, and so reads all that a snapshot holds. */}}
{{- define "berth.rebalancerRules" }}
- apiGroups: [""]
  resources:
    [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, resourcequotas, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
{{- if .apply }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end }}

{{- $values := .Values.rebalancer }}
{{- if $values.enabled }}
{{- $config := include "berth.configuration" (dict "config" $values.config "name" "default-scheduler") | fromYaml }}
{{- if and .Values.scheduler.enabled (not $values.config) }}
{{- $config = include "berth.schedulerConfiguration" . | fromYaml }}
{{- if not (include "berth.schedulerNames" $config | splitList " " | has "default-scheduler") }}
{{- $config = set $config "profiles" (append $config.profiles (dict "schedulerName" "default-scheduler")) }}
{{- end }}
{{- end }}

{{- $files := dict "config.yaml" (toYaml $config) }}
{{- $args := list "rebalance" (print "--every=" $values.every) "--config=/etc/berth/config.yaml" }}
{{- if $values.apply }}
{{- $args = append $args "--apply" }}
{{- end }}
{{- with $values.policy }}
{{- $files = merge (deepCopy .) (dict "apiVersion" "descheduler/v1alpha2" "kind" "DeschedulerPolicy") | toYaml | set $files "policy.yaml" }}
{{- $args = append $args "--policy=/etc/berth/policy.yaml" }}
{{- end }}

{{- $component := dict "root" . "role" "rebalancer" "values" $values "port" 10252 "args" $args "files" $files
  "rules" (include "berth.rebalancerRules" $values) }}
{{- $component = set $component "lease" (dict "namespace" .Release.Namespace "name" (include "berth.name" $component)) }}
{{ include "berth.account" $component }}
---
{{ include "berth.workload" $component }}
{{- end }}
