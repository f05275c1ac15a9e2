apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {extendedResourceName: example.com/gpu}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-3}
spec:
  driver: gpu.example.com
  nodeName: node-3
  pool: {name: node-3, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu-0}, {name: gpu-1}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: gpu}}]
---
apiVersion: v1
kind: Pod
metadata: {name: claimed-device}
spec:
  schedulerName: berth
  containers: [{name: app, image: app}]
  resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]
---
apiVersion: v1
kind: Pod
metadata: {name: extended-resource}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {limits: {example.com/gpu: 1}}}]
