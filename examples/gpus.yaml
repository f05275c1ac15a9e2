# Two nodes' worth of GPUs, as a driver would publish them. Try it with
#   berth plan --nodes 3 -f examples/gpus.yaml
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  extendedResourceName: example.com/gpu
  selectors:
  - cel: {expression: device.driver == "gpu.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-1-gpus}
spec:
  driver: gpu.example.com
  nodeName: node-1
  pool: {name: node-1, resourceSliceCount: 1}
  devices:
  - {name: gpu-0, attributes: {model: {string: small}}}
  - {name: gpu-1, attributes: {model: {string: small}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-2-gpus}
spec:
  driver: gpu.example.com
  nodeName: node-2
  pool: {name: node-2, resourceSliceCount: 1}
  devices:
  - {name: gpu-0, attributes: {model: {string: large}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-or-two-small}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        firstAvailable:
        - name: large
          deviceClassName: gpu
          selectors:
          - cel: {expression: 'device.attributes["gpu.example.com"].model == "large"'}
        - {name: small, deviceClassName: gpu, count: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: trainer}}
  template:
    metadata: {labels: {app: trainer}}
    spec:
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: large-or-two-small}
      containers:
      - name: trainer
        image: trainer:1
        resources:
          requests: {cpu: "1", memory: 1Gi}
          claims: [{name: gpu}]
