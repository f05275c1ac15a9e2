apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels: {pod-security.kubernetes.io/enforce: restricted}
