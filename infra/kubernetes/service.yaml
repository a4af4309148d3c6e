apiVersion: v1
kind: Service
metadata:
  name: bridge
spec:
  selector: {app.kubernetes.io/name: bridge}
  ports:
    - {name: http, port: 80, targetPort: http}
