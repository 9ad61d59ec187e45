# A replica can rebuild its state from Kafka. A volume of its own spares it encoding every shot
# again, and keeps its token and the checkpoints that it can roll back to.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: egzsl
spec:
  replicas: 2  # at most as many as the frames topic has partitions
  serviceName: egzsl
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: egzsl}
  template:
    metadata:
      labels: {app.kubernetes.io/name: egzsl}
    spec:
      enableServiceLinks: false  # they would put EGZSL_* variables among the daemon's options
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: egzsl}
      containers:
        - name: daemon
          image: egzsl-daemon:cpu
          envFrom:
            - configMapRef: {name: egzsl}
          ports:
            - {name: http, containerPort: 9480}
          # /healthz answers while the model loads and while Kafka is away; /readyz does not.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}  # the daemon sizes its thread pools by this CPU limit
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/egzsl}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /etc/egzsl/kafka, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: kafka
          secret: {secretName: egzsl-kafka, optional: true}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Headless: each replica has its own cameras, metrics and token, so none stands in for another.
apiVersion: v1
kind: Service
metadata:
  name: egzsl
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # Prometheus must find a replica that is in trouble
  selector: {app.kubernetes.io/name: egzsl}
  ports:
    - {name: http, port: 9480, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: egzsl
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # or an outage of Kafka would block every drain
  selector:
    matchLabels: {app.kubernetes.io/name: egzsl}
