# Three warren nodes. Clients connect to the service "warren". See docs/cluster.md.
#
# The secret is not in this file, so that no two installations share one. Make it first:
#
#   kubectl create secret generic warren \
#     --from-literal=cluster-secret="$(openssl rand -hex 32)" \
#     --from-literal=password="$(openssl rand -hex 16)"
apiVersion: v1
kind: Service
metadata:
  name: warren-nodes
  labels: {app.kubernetes.io/name: warren}
spec:
  clusterIP: None
  # A node is ready only once there is a leader, which takes the nodes finding each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: peers, port: 25672, targetPort: peers}
---
apiVersion: v1
kind: Service
metadata:
  name: warren
  labels: {app.kubernetes.io/name: warren}
spec:
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: amqp, port: 5672, targetPort: amqp}
    - {name: stomp, port: 61613, targetPort: stomp}
    - {name: http, port: 15672, targetPort: http}
    - {name: quic, port: 5671, targetPort: quic, protocol: UDP}
    - {name: quic-fallback, port: 5671, targetPort: quic-fallback}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warren
  labels: {app.kubernetes.io/name: warren}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warren
  labels: {app.kubernetes.io/name: warren}
spec:
  serviceName: warren-nodes
  replicas: 3
  # One at a time, the first would wait for the others for ever.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warren}
    spec:
      automountServiceAccountToken: false
      # The services' variables would be named WARREN_*, like the settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          # Preferred, so that it also starts on one machine. In production, require it.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: warren}
      containers:
        - name: warren
          image: warren
          imagePullPolicy: IfNotPresent
          args: [serve]
          # Variables rather than flags, so that `kubectl exec warren-0 -- warren cluster status` has them too.
          env:
            - name: WARREN_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: WARREN_PEERS
              value: warren-0=warren-0.warren-nodes:25672,warren-1=warren-1.warren-nodes:25672,warren-2=warren-2.warren-nodes:25672
            - {name: WARREN_CLUSTER_BIND, value: "0.0.0.0:25672"}
            - name: WARREN_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: {name: warren, key: cluster-secret}
            - {name: WARREN_BIND, value: 0.0.0.0}
            # Below the volume's root, which belongs to root and may hold lost+found.
            - {name: WARREN_DATA_DIR, value: /var/lib/warren/data}
            - {name: WARREN_DEFAULT_USER, value: admin}
            - name: WARREN_DEFAULT_PASS
              valueFrom:
                secretKeyRef: {name: warren, key: password}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: stomp, containerPort: 61613}
            - {name: http, containerPort: 15672}
            - {name: quic, containerPort: 5671, protocol: UDP}
            - {name: quic-fallback, containerPort: 5671}
            - {name: peers, containerPort: 25672}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # It needs no leader, so an election restarts nobody.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/warren}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
