# Scrape each instance's /metrics in a job named `bridge`, with the admin token as a bearer token.
groups:
  - name: bridge
    rules:
      - alert: BridgeDown
        expr: up{job="bridge"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: BridgeGaps
        expr: sum(increase(bridge_gaps_total[5m])) > 5
        labels: {severity: page}
        annotations:
          summary: Callers are hearing gaps in speech.

      - alert: BridgeRefusingCalls
        expr: sum by (reason) (rate(bridge_calls_refused_total[1m])) > 0
        for: 3m # longer than a drain
        labels: {severity: page}
        annotations:
          summary: "Calls are being turned away: {{ $labels.reason }}."

      - alert: BridgeEngineDown
        expr: min by (engine) (avg_over_time(bridge_engine_up[2m])) < 0.5
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.engine }} is set aside, so callers hear the fallback voice, if any."

      - alert: BridgeKeyBenched
        expr: max by (engine) (bridge_keys_benched) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "A key for {{ $labels.engine }} was rejected or is out of credit."

      - alert: BridgeEngineFailing
        expr: >
          sum by (engine) (rate(bridge_engine_errors_total[5m])) > 0.1
          or sum by (engine) (rate(bridge_failovers_total[5m])) > 0.1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.engine }} fails or is late more than six times a minute."

      - alert: BridgeSlowFirstAudio
        expr: >
          histogram_quantile(0.95,
            sum by (entrance, source, le) (rate(bridge_first_audio_seconds_bucket[5m]))) > 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "On {{ $labels.entrance }}, one reply in 20 waits over a second to start."

      - alert: BridgeClockLate
        expr: >
          histogram_quantile(0.99,
            sum by (instance, le) (rate(bridge_clock_lateness_seconds_bucket[5m]))) > 0.1
          and on (instance) bridge_live_calls > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is short of CPU. Add instances before gaps are heard."

      - alert: BridgeSlotsFull
        expr: >
          sum by (engine) (avg_over_time(bridge_slots_in_use[5m]))
          / sum by (engine) (avg_over_time(bridge_slots[5m])) > 0.9
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The slots of {{ $labels.engine }} are nearly always busy. Add a key."

      - alert: BridgeRedisAway
        expr: bridge_store_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} can't reach Redis, so it takes no new calls."
