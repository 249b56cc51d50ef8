# Set the registry's servers and the image, which must also hold the rollcall command.
# Create the secret first:
#   kubectl create secret generic orders-registry --from-file=password
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders
data:
  rollcall.yaml: |
    service: orders
    listen: :8080
    registry:
      backend: etcd
      servers: [etcd-0.etcd:2379, etcd-1.etcd:2379, etcd-2.etcd:2379]
      username: orders
      password_file: /etc/orders-registry/password
    discovery:
      cache_dir: /var/cache/orders/lists
    routing:
      rules_file: /etc/orders/rules.yaml
  rules.yaml: |
    services:
      inventory:
        selector: version=1.0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  # Gives callers time to learn of a new pod before an old one goes.
  minReadySeconds: 40
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders, version: "1.10"}
    spec:
      # Longer than fx's stop timeout, which rollcall.Drain(40 * time.Second) sets to 55 s.
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
      containers:
        - name: orders
          image: &image registry.example.com/orders:1.10
          ports:
            - {name: http, containerPort: 8080}
          env: &env
            - name: ROLLCALL_CONFIG
              value: /etc/orders/rollcall.yaml
            - name: ROLLCALL_ADVERTISE_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: ROLLCALL_METADATA_VERSION
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['version']"}}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
          securityContext: &locked {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          # No subPath: a file that is mounted so never changes.
          volumeMounts: &mounts
            - {name: config, mountPath: /etc/orders, readOnly: true}
            - {name: secret, mountPath: /etc/orders-registry, readOnly: true}
            - {name: cache, mountPath: /var/cache/orders}
      # Runs once for each pod, and not when its container restarts. So a registry outage
      # stalls a rollout, whose pods nobody could find, but lets a restart go on from the cache.
      initContainers:
        - name: reach-registry
          image: *image
          command: [rollcall, ls]
          env: *env
          securityContext: *locked
          volumeMounts: *mounts
      volumes:
        - {name: config, configMap: {name: orders}}
        - {name: secret, secret: {secretName: orders-registry}}
        - {name: cache, emptyDir: {}}
