apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: provisioned}
provisioner: disks.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-disk}
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /mnt/disk}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-3]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: local-disk}
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: local-disk}
spec:
  schedulerName: berth
  containers: [{name: app, image: app}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: local-disk}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: new-disk}
spec:
  storageClassName: provisioned
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: new-disk}
spec:
  schedulerName: berth
  containers: [{name: app, image: app}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: new-disk}}]
