# Fine on the first day, stuck at the first rollout: the new pod needs a fourth node, and no old
# pod may go until it is Ready. The second command exits 1; maxUnavailable: 1 cures it.
#
#   berth plan --nodes 3 -f examples/stuck-rollout.yaml
#   berth plan --nodes 3 -f examples/stuck-rollout.yaml --then 'rollout restart deployment/api'
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: api}
      containers:
        - name: api
          image: shop/api:2.0
          resources:
            requests: {cpu: 500m, memory: 512Mi}
