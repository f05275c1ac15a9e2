# What a provisioner would make for the claim.
apiVersion: v1
kind: PersistentVolume
metadata: {name: new-disk}
spec:
  storageClassName: provisioned
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disks.example.com, volumeHandle: new-disk}
  claimRef: {namespace: default, name: new-disk}
---
# A pod that must preempt lowly.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: v1
kind: Pod
metadata: {name: urgent}
spec:
  schedulerName: berth
  priorityClassName: urgent
  nodeSelector: {kubernetes.io/hostname: node-3}
  containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]
