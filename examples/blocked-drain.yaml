# One replica under a budget that never lets it go, so its node cannot be upgraded. Exits 1.
#
#   berth plan --nodes 2 -f examples/blocked-drain.yaml --then 'drain node-1'
#   berth plan --nodes 2 -f examples/blocked-drain.yaml --survive drain
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 1
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      containers:
        - name: billing
          image: shop/billing:5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: billing
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: billing}
