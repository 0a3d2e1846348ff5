# First:
#   kubectl create secret generic hyades --from-literal HYADES_ADMIN_PASSWORD=... --from-literal HYADES_CLUSTER_SECRET=...
#   kubectl create configmap hyades-founder --from-literal FOUNDER=hyades-0
# Once the pods are ready, delete that ConfigMap, so that a hyades-0 which loses its volume joins, and does not found a second cluster.
apiVersion: v1
kind: Service
metadata: {name: hyades-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node is not ready until it has reached the others
  selector: {app: hyades}
---
apiVersion: v1
kind: Service
metadata: {name: hyades}
spec:
  selector: {app: hyades}
  ports: [{name: postgres, port: 7432}, {name: https, port: 7433}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: hyades}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: hyades}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: hyades}
spec:
  serviceName: hyades-peers
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: hyades}}
  template:
    metadata: {labels: {app: hyades}}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 7432, fsGroup: 7432, fsGroupChangePolicy: OnRootMismatch}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hyades}}}
      containers:
        - name: hyades
          image: hyades # built from deploy/Dockerfile
          command:
            - sh
            - -c
            - |
              [ "$HOSTNAME" = "${FOUNDER:-}" ] || export HYADES_JOIN=hyades-0.hyades-peers:7432,hyades-1.hyades-peers:7432,hyades-2.hyades-peers:7432
              exec hyades serve --name "$HOSTNAME" --advertise "$HOSTNAME.hyades-peers" --memory 5GB
          envFrom: [{secretRef: {name: hyades}}, {configMapRef: {name: hyades-founder, optional: true}}]
          resources: {requests: {cpu: 2, memory: 8Gi}, limits: {memory: 8Gi}}
          readinessProbe: {httpGet: {path: '/readyz?partial', port: 7433}, periodSeconds: 3}
          volumeMounts: [{name: data, mountPath: /var/lib/hyades}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
