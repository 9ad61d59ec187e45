# Build on this with your own image and options, as docs/deployment.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [daemon.yaml]

# Its name carries a hash, so that a changed option restarts the replicas, one at a time.
configMapGenerator:
  - name: egzsl
    literals:
      - EGZSL_BROKERS=kafka:9092
      - EGZSL_TOPIC=camera-feed
