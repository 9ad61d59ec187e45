# Kafka, the daemon, a sample camera, Prometheus and Grafana on one host:
#
#     docker compose -f deploy/compose.yaml up --build --detach
#
# Only the daemon asks for a credential, so every port is published on loopback alone.
name: egzsl

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # which rotates, unlike the default

x-egzsl: &egzsl
  <<: *service
  build: {context: .., target: cpu}
  read_only: true
  tmpfs: [/tmp]
  depends_on:
    kafka: {condition: service_healthy}

x-site: &site
  EGZSL_BROKERS: kafka:19092
  EGZSL_TOPIC: camera-feed

services:
  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 2m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_LISTENERS: COMPOSE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: COMPOSE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: COMPOSE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # Frames would fill the disk. The daemon exempts its labels and state topics.
      KAFKA_LOG_RETENTION_HOURS: 24
      KAFKA_LOG_RETENTION_BYTES: 2147483648
      KAFKA_LOG_SEGMENT_BYTES: 134217728

  daemon:
    <<: *egzsl
    hostname: daemon  # names the replica, and outlives the container
    ports: ["127.0.0.1:9480:9480"]
    volumes: ["daemon:/var/lib/egzsl"]
    stop_grace_period: 30s
    environment:
      <<: *site
      EGZSL_CLASSES: ${EGZSL_CLASSES-cardboard box,traffic cone,red ball}

  camera:
    <<: *egzsl
    healthcheck: {disable: true}  # the image's check is for the daemon
    environment: *site
    entrypoint: [sh, -c]
    command:
      - >-
        python -m egzsl_daemon.demo.scene /tmp/frames &&
        exec egzsl-daemon publish /tmp/frames --camera sample --loop --fps 2

  prometheus:
    <<: *service
    image: prom/prometheus:v3.17.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      # Anyone on this host may look, and there is no administrator with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/egzsl.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"

volumes:
  kafka:
  daemon:
  prometheus:
