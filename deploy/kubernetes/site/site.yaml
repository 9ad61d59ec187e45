# Reads the cameras of site.toml and sends its alerts. Neither keeps anything on disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: egzsl-site
spec:
  # Two would send every frame twice, even for the length of a rolling update.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: egzsl-site}
  template:
    metadata:
      labels: {app.kubernetes.io/name: egzsl-site}
    spec:
      enableServiceLinks: false  # they would put EGZSL_* variables among the options
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - &client
          name: publish
          args: [publish]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          image: egzsl-daemon:cpu
          envFrom:
            - configMapRef: {name: egzsl}
          env:
            - {name: EGZSL_CONFIG, value: /etc/egzsl/site/site.toml}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: site, mountPath: /etc/egzsl/site, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /etc/egzsl/kafka, readOnly: true}
        - <<: *client
          name: notify
          args: [notify]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: site
          secret: {secretName: egzsl-site}
        - name: kafka
          secret: {secretName: egzsl-kafka, optional: true}
