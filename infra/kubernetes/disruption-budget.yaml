apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bridge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: bridge}
