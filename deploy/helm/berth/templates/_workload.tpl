{{/*
A component's pods. They run berth with .args, hold .lease if there is one,
serve on .port, and find .files (name to text) in /etc/berth.
*/}}
{{- define "berth.workload" -}}
{{- $all := .root.Values -}}
{{- $args := concat .args (list (printf "--listen=:%d" .port) (print "--log-format=" $all.logFormat) (print "--log-level=" $all.logLevel)) -}}
{{- with .lease -}}
{{- $args = concat $args (list "--leader-elect=true" (print "--leader-elect-resource-namespace=" .namespace) (print "--leader-elect-resource-name=" .name)) -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" . }}
data: {{- toYaml .files | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "berth.metadata" . }}
spec:
  replicas: {{ .values.replicas }}
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "berth.labels" . | fromYaml) ($all.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # berth reads its files once, so a change must replace the pods.
        checksum/files: {{ toYaml .files | sha256sum | quote }}
        {{- with $all.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      enableServiceLinks: false
      securityContext: {{- toYaml $all.podSecurityContext | nindent 8 }}
      {{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "topologySpreadConstraints" "affinity" }}
      {{- with get $all $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $all.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: {{ .role }}
          {{- with $all.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.root.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{- concat $args (.values.extraArgs | default list) | toYaml | nindent 12 }}
          {{- with .values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .port }}}
          # Ready means that the caches have synced, so a stand-by is ready too.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .values.resources | nindent 12 }}
          securityContext: {{- toYaml $all.securityContext | nindent 12 }}
          volumeMounts:
            - {name: files, mountPath: /etc/berth, readOnly: true}
            {{- with .values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: files
          configMap:
            name: {{ include "berth.name" . }}
        {{- with .values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "berth.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
{{- end }}
{{- end }}
