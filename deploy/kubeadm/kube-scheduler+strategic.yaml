# Makes berth the scheduler of a kubeadm cluster. kubeadm reads the target and
# the kind of patch from this file's name. The command, the probes and the
# mounts stay as kubeadm writes them.
spec:
  containers:
    - name: kube-scheduler
      image: registry.example.com/berth:v0.1.0 # the image that you built
      securityContext:
        # Only root can read /etc/kubernetes/scheduler.conf. As its owner, root needs no capability for that.
        runAsUser: 0
        runAsGroup: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
