# All that must not reach a snapshot says "private".
apiVersion: v1
kind: Secret
metadata: {name: private}
stringData: {private: private}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: private}
data: {private: private}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {private: private}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: private-1}
    spec:
      serviceAccountName: default
      nodeSelector: {kubernetes.io/os: linux}
      containers:
      - name: app
        image: app:1
        command: [private]
        env:
        - {name: PRIVATE, value: private-a}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        envFrom: [{secretRef: {name: private}}]
        livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: private}]}}
        resources: {requests: {cpu: 0.1}}
        volumeMounts: [{name: config, mountPath: /private, readOnly: false}]
      volumes:
      - {name: config, projected: {sources: [{configMap: {name: private}}, {serviceAccountToken: {path: private}}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: app, image: app:1, args: [private]}]
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers: [{name: app, image: app:1, args: [private]}]
