# Runs the daemon on an NVIDIA GPU, which takes the NVIDIA Container Toolkit:
#
#     docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up --build --detach
services:
  daemon:
    build: {target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
