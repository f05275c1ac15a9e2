# Pending until a node has the label, and moved when that node loses it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: berth
      containers: [{name: app, image: app}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: tier, operator: In, values: [web]}]
---
apiVersion: v1
kind: Pod
metadata: {name: lowly}
spec:
  schedulerName: berth
  nodeSelector: {kubernetes.io/hostname: node-3}
  containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]
