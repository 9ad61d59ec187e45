# One NVIDIA GPU for each replica, from the NVIDIA device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]

images:
  - {name: egzsl-daemon, newTag: gpu}

patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: egzsl
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: daemon
                resources:  # decoding pictures stays on the CPU, and has a GPU to feed
                  requests: {cpu: "4", memory: 4Gi}
                  limits: {cpu: "8", memory: 8Gi, nvidia.com/gpu: "1"}
