# Your own cameras and alerts, from site/site.toml in the clone, in place of the sample camera:
#
#     docker compose -f deploy/compose.yaml -f deploy/compose.site.yaml up --build --detach
#
# They run beside the daemon, so no frame is lost while it restarts.
x-config: &config
  volumes: ["../site:/etc/egzsl/site:ro"]

x-client: &client
  <<: *config
  entrypoint: [egzsl-daemon]
  environment: {EGZSL_CONFIG: /etc/egzsl/site/site.toml}
  env_file: [{path: ../site/passwords.env, required: false}]

services:
  daemon:
    <<: *config
    environment:
      EGZSL_CONFIG: /etc/egzsl/site/site.toml
      EGZSL_CLASSES: ${EGZSL_CLASSES-}  # none of the sample's
      EGZSL_PUBLISH: "false"
      EGZSL_NOTIFY: "false"

  camera:
    <<: *client
    command: [publish]

  notify:
    <<: *client
    extends: {file: compose.yaml, service: camera}
    command: [notify]
