# promtool test rules infra/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 30s
tests:
  # Twenty minutes with only passing trouble, then twenty with everything wrong.
  - interval: 30s
    input_series:
      - series: up{job="bridge",instance="a"}
        values: 1x39 0x40
      - series: bridge_gaps_total
        values: 0x9 1x29 1+5x40
      - series: bridge_calls_refused_total{reason="full"}
        values: 0x9 9x29 9+5x40
      - series: bridge_engine_up{engine="kova"}
        values: 1x9 0 1x28 0x40
      - series: bridge_keys_benched{engine="kova"}
        values: 0x39 1x40
      - series: bridge_engine_errors_total{engine="kova",kind="stall"}
        values: 0+1x39 40+9x40
      - series: bridge_first_audio_seconds_bucket{entrance="vapi",source="engine",le="0.5"}
        values: 0+9x39 360x40
      - series: bridge_first_audio_seconds_bucket{entrance="vapi",source="engine",le="2.0"}
        values: 0+9x80
      - series: bridge_first_audio_seconds_bucket{entrance="vapi",source="engine",le="+Inf"}
        values: 0+9x80
      - series: bridge_clock_lateness_seconds_bucket{instance="a",le="0.01"}
        values: 0+9x39 360x40
      - series: bridge_clock_lateness_seconds_bucket{instance="a",le="0.3"}
        values: 0+9x80
      - series: bridge_clock_lateness_seconds_bucket{instance="a",le="+Inf"}
        values: 0+9x80
      - series: bridge_live_calls{instance="a"}
        values: 50x80
      - series: bridge_slots{engine="kova"}
        values: 9x80
      - series: bridge_slots_in_use{engine="kova"}
        values: 5x39 9x40
      - series: bridge_store_up{instance="a"}
        values: 1x9 0 1x28 0x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[19m])
        eval_time: 19m
        exp_samples: []
    alert_rule_test:
      - alertname: BridgeDown
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: page, job: bridge, instance: a}
            exp_annotations:
              summary: "a does not answer."
      - alertname: BridgeGaps
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Callers are hearing gaps in speech."
      - alertname: BridgeRefusingCalls
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: page, reason: full}
            exp_annotations:
              summary: "Calls are being turned away: full."
      - alertname: BridgeEngineDown
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: page, engine: kova}
            exp_annotations:
              summary: "kova is set aside, so callers hear the fallback voice, if any."
      - alertname: BridgeKeyBenched
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket, engine: kova}
            exp_annotations:
              summary: "A key for kova was rejected or is out of credit."
      - alertname: BridgeEngineFailing
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket, engine: kova}
            exp_annotations:
              summary: "kova fails or is late more than six times a minute."
      - alertname: BridgeSlowFirstAudio
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket, entrance: vapi, source: engine}
            exp_annotations:
              summary: "On vapi, one reply in 20 waits over a second to start."
      - alertname: BridgeClockLate
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: "a is short of CPU. Add instances before gaps are heard."
      - alertname: BridgeSlotsFull
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket, engine: kova}
            exp_annotations:
              summary: "The slots of kova are nearly always busy. Add a key."
      - alertname: BridgeRedisAway
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: "a can't reach Redis, so it takes no new calls."
