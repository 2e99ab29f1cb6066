# Prometheus rules for `muster doctor -watch`. A finding has already outlasted its job's own delays.
groups:
  - name: muster-doctor
    rules:
      - alert: ZombieTakesTraffic
        expr: muster_doctor_zombies_taking_traffic > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} entries of ended workloads are handed out to clients"

      - alert: RunningServiceUnlisted
        expr: muster_doctor_findings{kind=~"missing|frozen-check|stuck-template"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} findings of kind {{ $labels.kind }} in {{ $labels.provider }}"

      - alert: CatalogHasLeftovers
        expr: muster_doctor_findings{kind=~"zombie|dead-node|stale-agent|orphan-check"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} findings of kind {{ $labels.kind }} in {{ $labels.provider }}"

      - alert: DoctorIsBlind
        expr: muster_doctor_blind > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The doctor cannot see everything. Its log says why.

      - alert: DoctorHasStopped
        expr: >-
          absent(muster_doctor_last_survey_timestamp_seconds)
          or time() - muster_doctor_last_survey_timestamp_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The doctor has not finished a survey for half an hour.

      - alert: DoctorRepairsDoNotHold
        expr: increase(muster_doctor_repairs_total{outcome=~"failed|returned|contained"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A repair ended as {{ $labels.outcome }}, and needs a person"
