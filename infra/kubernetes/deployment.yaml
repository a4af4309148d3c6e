apiVersion: apps/v1
kind: Deployment
metadata:
  name: bridge
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5 # time for a new pod to get its share of Kova's slots
  selector:
    matchLabels: {app.kubernetes.io/name: bridge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bridge}
    spec:
      terminationGracePeriodSeconds: 40 # preStop, the drain, 5 s to exit, and 5 s to spare
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables named BRIDGE_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bridge}
      containers:
        - name: bridge
          image: telephony-bridge
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - secretRef: {name: bridge}
          env:
            - {name: PORT, value: "8000"}
            - {name: BRIDGE_DRAIN_S, value: "25"}
            # Named one by one, so that a pod doesn't start without them.
            - name: REDIS_URL
              valueFrom:
                secretKeyRef: {name: bridge, key: REDIS_URL}
            - name: BRIDGE_TOKEN
              valueFrom:
                secretKeyRef: {name: bridge, key: BRIDGE_TOKEN}
            - name: BRIDGE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: bridge, key: BRIDGE_ADMIN_TOKEN}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz?busy=ok", port: http}
            periodSeconds: 2
            failureThreshold: 2
          lifecycle:
            # Keep taking calls until the ingress has stopped sending them.
            preStop:
              exec: {command: [sleep, "5"]}
          # No CPU limit: throttling is heard as gaps.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
