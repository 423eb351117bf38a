apiVersion: v2
name: durable-teardown
description: Ordered, guarded and durable deletion for Kubernetes, on Temporal
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.27.0-0'
