# Add this beside base or gpu, with a secret named egzsl-site, as docs/deployment.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [site.yaml]
