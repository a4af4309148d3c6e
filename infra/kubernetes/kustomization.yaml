# Push the image from infra/Dockerfile and name it below. Then:
#   kubectl create secret generic bridge --from-env-file=production.env
#   kubectl apply -k infra/kubernetes
# The secret holds REDIS_URL, BRIDGE_TOKEN, BRIDGE_ADMIN_TOKEN and any other settings.
# Point an ingress that passes WebSockets, and logs no query strings, at the `bridge` service.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  - name: telephony-bridge
    newName: registry.example.com/telephony-bridge
    newTag: 0.1.0
