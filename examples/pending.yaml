# A pod that three nodes refuse, each for another reason. Exits 1.
#
#   berth plan -f examples/pending.yaml
#   berth explain -f examples/pending.yaml trainer
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {accelerator: a100}
spec:
  taints:
    - {key: dedicated, value: research, effect: NoSchedule}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {accelerator: a100}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-1
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  nodeSelector: {accelerator: a100}
  containers:
    - name: trainer
      image: shop/trainer:2
      resources:
        requests: {cpu: "6", memory: 16Gi}
        limits: {nvidia.com/gpu: "1"}
