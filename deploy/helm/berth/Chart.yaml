apiVersion: v2
name: berth
description: A Kubernetes scheduler that can explain and predict itself, run beside kube-scheduler
type: application
version: 0.1.0
appVersion: v0.1.0
keywords: [scheduler, descheduler]
