# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="egzsl", instance="a"}', values: "1 0x10"}
      - {series: 'up{job="egzsl", instance="b"}', values: "1 1 1 0 1x10"}
      - {series: 'up{job="other", instance="c"}', values: "0x10"}
    alert_rule_test:
      - {eval_time: 8m, alertname: EgzslMissing}
      - eval_time: 3m
        alertname: EgzslDown
        exp_alerts:
          - exp_labels: {severity: critical, job: egzsl, instance: a}
            exp_annotations: {summary: a does not answer.}

  - name: every target is gone
    interval: 1m
    input_series:
      - {series: 'up{job="other", instance="c"}', values: "1x10"}
    alert_rule_test:
      - eval_time: 6m
        alertname: EgzslMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus knows of no daemon to scrape.}

  - name: a problem is reported once, by whether it stops the replica
    interval: 1m
    input_series:
      - {series: 'egzsl_ready{instance="a"}', values: "0x20"}
      - {series: 'egzsl_ready{instance="b"}', values: "1x20"}
      - {series: 'egzsl_ready{instance="c"}', values: "1x20"}
      - {series: 'egzsl_problems{instance="a"}', values: "1x20"}
      - {series: 'egzsl_problems{instance="b"}', values: "1x20"}
      - {series: 'egzsl_problems{instance="c"}', values: "0x20"}
    alert_rule_test:
      - {eval_time: 4m, alertname: EgzslNotReady}
      - eval_time: 6m
        alertname: EgzslNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a is running but not ready; /readyz says why.}
      - eval_time: 16m
        alertname: EgzslProblem
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "b is serving, but reports a problem."}

  - name: the same lag is too much for a slow replica only
    interval: 1m
    input_series:
      - {series: 'egzsl_lag_frames{instance="slow"}', values: "500x20"}
      - {series: 'egzsl_lag_frames{instance="fast"}', values: "500x20"}
      - {series: 'egzsl_lag_frames{instance="idle"}', values: "0x20"}
      - {series: 'egzsl_frames_total{instance="slow"}', values: "0+300x20"}
      - {series: 'egzsl_frames_total{instance="fast"}', values: "0+30000x20"}
      - {series: 'egzsl_frames_total{instance="idle"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 12m
        alertname: EgzslLagging
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: slow is 500 frames behind.}

  - name: a GPU goes unused
    interval: 1m
    input_series:
      - {series: 'egzsl_cpu_fallback{instance="a"}', values: "1x5"}
      - {series: 'egzsl_cpu_fallback{instance="b"}', values: "0x5"}
    alert_rule_test:
      - eval_time: 2m
        alertname: EgzslCpuFallback
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a has a GPU but encodes on the CPU.}

  - name: one event fires for a while, and a rollback on request not at all
    interval: 1m
    input_series:
      - {series: 'egzsl_frames_expired_total{instance="a"}', values: "0 9x70"}
      - {series: 'egzsl_dead_letters_total{instance="a", source="labels"}', values: "0 1x70"}
      - {series: 'egzsl_dead_letters_total{instance="a", source="frames"}', values: "4x70"}
      - {series: 'egzsl_evolution_rollbacks_total{instance="a", cause="guard"}', values: "0 1x70"}
      - {series: 'egzsl_evolution_rollbacks_total{instance="a", cause="command"}', values: "0 1x70"}
    alert_rule_test:
      - eval_time: 2m
        alertname: EgzslFramesExpired
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Kafka deleted frames before a read them.}
      - eval_time: 2m
        alertname: EgzslDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: labels}
            exp_annotations: {summary: a got labels that it cannot use.}
      - eval_time: 2m
        alertname: EgzslEvolutionRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: guard}
            exp_annotations: {summary: The guard rolled evolution back on a.}
      - {eval_time: 20m, alertname: EgzslDeadLetters}
      - {eval_time: 65m, alertname: EgzslFramesExpired}
      - {eval_time: 65m, alertname: EgzslEvolutionRolledBack}

  - name: a checkpoint is stale only if there is something to save
    interval: 1m
    input_series:
      - {series: 'egzsl_frames_total{instance="stuck"}', values: "0+60x50"}
      - {series: 'egzsl_frames_total{instance="new"}', values: "0+60x50"}
      - {series: 'egzsl_frames_total{instance="well"}', values: "0+60x50"}
      - {series: 'egzsl_frames_total{instance="idle"}', values: "7x50"}
      - {series: 'egzsl_checkpoint_age_seconds{instance="stuck"}', values: "0+60x50"}
      - {series: 'egzsl_checkpoint_age_seconds{instance="well"}', values: "290x50"}
      - {series: 'egzsl_checkpoint_age_seconds{instance="idle"}', values: "0+60x50"}
    alert_rule_test:
      - eval_time: 45m
        alertname: EgzslCheckpointStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: stuck answers frames but writes no checkpoint.}
          - exp_labels: {severity: warning, instance: new}
            exp_annotations: {summary: new answers frames but writes no checkpoint.}

  - name: a silent camera stays one alert while it moves to another replica
    interval: 1m
    input_series:
      - {series: 'egzsl_ready{instance="a"}', values: "1x10 stale"}
      - {series: 'egzsl_ready{instance="b"}', values: "1x20"}
      - {series: 'egzsl_ready{instance="cut-off"}', values: "0x20"}
      - series: egzsl_camera_last_frame_timestamp_seconds{instance="a", camera="gate"}
        values: 0x10 stale
      - series: egzsl_camera_last_frame_timestamp_seconds{instance="b", camera="gate"}
        values: _x12 0x8
      - series: egzsl_camera_last_frame_timestamp_seconds{instance="b", camera="dock"}
        values: 0+60x20
      - series: egzsl_camera_last_frame_timestamp_seconds{instance="cut-off", camera="yard"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 5m, alertname: EgzslCameraSilent}
      - eval_time: 7m
        alertname: EgzslCameraSilent
        exp_alerts: &gate
          - exp_labels: {severity: warning, camera: gate}
            exp_annotations: {summary: The camera gate has stopped sending frames.}
      - {eval_time: 11m, alertname: EgzslCameraSilent, exp_alerts: *gate}
      - {eval_time: 12m, alertname: EgzslCameraSilent, exp_alerts: *gate}

  - name: a black picture is covered, not frozen, and embeddings can freeze too
    interval: 1m
    input_series:
      - {series: 'egzsl_camera_unchanged_seconds{camera="embeds"}', values: "0+60x10"}
      - {series: 'egzsl_camera_unchanged_seconds{camera="black"}', values: "0+60x10"}
      - {series: 'egzsl_camera_unchanged_seconds{camera="well"}', values: "0x10"}
      - {series: 'egzsl_camera_contrast_ratio{camera="black"}', values: "0x10"}
      - {series: 'egzsl_camera_contrast_ratio{camera="well"}', values: "0.2x5 0 0 0.2x3"}
    alert_rule_test:
      - eval_time: 7m
        alertname: EgzslCameraFrozen
        exp_alerts:
          - exp_labels: {severity: warning, camera: embeds}
            exp_annotations: {summary: The camera embeds keeps sending the same picture.}
      - eval_time: 7m
        alertname: EgzslCameraCovered
        exp_alerts:
          - exp_labels: {severity: warning, camera: black}
            exp_annotations: {summary: The camera black shows a blank picture.}

  - name: unknowns surge against a camera's own past
    interval: 1m
    input_series:
      - {series: 'egzsl_camera_frames_total{camera="moved"}', values: "0+100x160"}
      - {series: 'egzsl_camera_frames_total{camera="empty"}', values: "0+100x160"}
      - {series: 'egzsl_camera_unknown_frames_total{camera="moved"}', values: "0+5x120 690+90x39"}
      - {series: 'egzsl_camera_unknown_frames_total{camera="empty"}', values: "0+90x160"}
    alert_rule_test:
      - {eval_time: 125m, alertname: EgzslUnknownSurge}
      - eval_time: 150m
        alertname: EgzslUnknownSurge
        exp_alerts:
          - exp_labels: {severity: warning, camera: moved}
            exp_annotations: {summary: Far more frames than usual are unknown on the camera moved.}

  - name: a crowd is reported, and a change of scene is not
    interval: 1m
    input_series:
      - {series: 'egzsl_object_frames_cut_total{instance="crowd"}', values: "0+60x30"}
      - {series: 'egzsl_object_frames_cut_total{instance="lamp"}', values: "0x14 50x15"}
    alert_rule_test:
      - eval_time: 19m
        alertname: EgzslObjectsCut
        exp_alerts:
          - exp_labels: {severity: warning, instance: crowd}
            exp_annotations: {summary: crowd sees more objects than it can follow.}
