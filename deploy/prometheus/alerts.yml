# Each alert has a row in the runbook, in docs/monitoring.md. Needs Prometheus 2.42 or later.
groups:
  - name: egzsl-daemon
    rules:
      - alert: EgzslDown
        expr: up{job=~"egzsl.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: EgzslMissing
        expr: absent(up{job=~"egzsl.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no daemon to scrape.

      - alert: EgzslNotReady
        expr: egzsl_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is running but not ready; /readyz says why."

      - alert: EgzslProblem
        expr: egzsl_problems > 0 and egzsl_ready == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is serving, but reports a problem."

      # In seconds of work, so that one threshold suits a small box and a GPU.
      - alert: EgzslLagging
        expr: egzsl_lag_frames > 30 * rate(egzsl_frames_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanize }} frames behind."

      - alert: EgzslFramesExpired
        expr: increase(egzsl_frames_expired_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka deleted frames before {{ $labels.instance }} read them."

      - alert: EgzslCpuFallback
        expr: egzsl_cpu_fallback == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a GPU but encodes on the CPU."

      - alert: EgzslDeadLetters
        expr: increase(egzsl_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} got {{ $labels.source }} that it cannot use."

      - alert: EgzslEvolutionRolledBack
        expr: increase(egzsl_evolution_rollbacks_total{cause="guard"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The guard rolled evolution back on {{ $labels.instance }}."

      # A change of scene cuts a few frames, and passes.
      - alert: EgzslObjectsCut
        expr: increase(egzsl_object_frames_cut_total[5m]) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees more objects than it can follow."

      # An idle daemon has nothing to save. One that has never saved reports no age, hence "unless".
      - alert: EgzslCheckpointStale
        expr: rate(egzsl_frames_total[15m]) > 0 unless egzsl_checkpoint_age_seconds < 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers frames but writes no checkpoint."

  # These leave out the instance, and keep firing through a gap, so that an alert stays the same
  # one while its replica restarts or its camera moves to another.
  - name: egzsl-cameras
    rules:
      # A replica that has lost Kafka hears no camera, and that is one fault, not forty.
      - alert: EgzslCameraSilent
        expr: |
          time() - max by (job, camera) (
            egzsl_camera_last_frame_timestamp_seconds and on (job, instance) egzsl_ready == 1
          ) > 300
        for: 1m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The camera {{ $labels.camera }} has stopped sending frames."

      # A black picture never changes either, and is reported as covered.
      - alert: EgzslCameraFrozen
        expr: |
          max by (job, camera) (
            egzsl_camera_unchanged_seconds unless egzsl_camera_contrast_ratio < 0.02
          ) > 300
        for: 1m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The camera {{ $labels.camera }} keeps sending the same picture."

      - alert: EgzslCameraCovered
        expr: max by (job, camera) (egzsl_camera_contrast_ratio) < 0.02
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The camera {{ $labels.camera }} shows a blank picture."

  - name: egzsl-unknowns
    interval: 1m  # it reads a day of samples
    rules:
      # Against the camera's own past, since some look at nothing known for most of the day.
      - alert: EgzslUnknownSurge
        expr: |
          (
              sum by (job, camera) (increase(egzsl_camera_unknown_frames_total[15m]))
            / (sum by (job, camera) (increase(egzsl_camera_frames_total[15m])) > 10)
          ) - (
              sum by (job, camera) (increase(egzsl_camera_unknown_frames_total[1d] offset 1h))
            / sum by (job, camera) (increase(egzsl_camera_frames_total[1d] offset 1h))
          ) > 0.4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Far more frames than usual are unknown on the camera {{ $labels.camera }}."
