# promtool test rules deploy/prometheus/bluffwatch.tests.yml
# One value a minute. "stale" is what Prometheus writes when a series leaves a scrape.
rule_files: [bluffwatch.rules.yml]
evaluation_interval: 1m
group_eval_order: [bluffwatch-fleet, bluffwatch-pipeline, bluffwatch-notifier]

tests:
  - name: a peer's alert outlasts an hour with no owner, and ends when the new owner says so
    interval: 1m
    external_labels: {dashboard_url: "https://watch.example", runbook_url: "https://wiki.example/runbook"}
    input_series:
      - series: bluffwatch_peer_alerts_firing{job="b", instance="old", partition="0", peer_id="ann", kind="concealment", severity="critical"}
        values: _ 1x3 stale
      - series: bluffwatch_peers_unlisted_in_trouble{job="b", instance="old", partition="0"}
        values: 0x4 stale
      - series: bluffwatch_peers_unlisted_in_trouble{job="b", instance="other", partition="1"}
        values: 0x80
      - series: bluffwatch_peer_alerts_firing{job="b", instance="new", partition="0", peer_id="ann", kind="concealment", severity="critical"}
        values: _x65 1x4 stale
      - series: bluffwatch_peers_unlisted_in_trouble{job="b", instance="new", partition="0"}
        values: _x65 0x15
    alert_rule_test:
      - {eval_time: 0m, alertname: BluffwatchPeerCritical}
      - eval_time: 1m
        alertname: BluffwatchPeerCritical
        exp_alerts:
          - exp_labels: {job: b, partition: "0", peer_id: ann, kind: concealment, severity: critical, area: peer}
            exp_annotations:
              summary: A peer has a critical concealment alert
              description: Run `bluffwatch explain` on the peer that the peer_id label names.
              dashboard: https://watch.example/#peer=ann
              runbook: https://wiki.example/runbook#bluffwatchpeercritical
      - {eval_time: 70m, alertname: BluffwatchPeerCritical}
    promql_expr_test:
      # Every minute from the first to the 69th, as one series.
      - expr: count_over_time(ALERTS{alertname="BluffwatchPeerCritical"}[2h])
        eval_time: 80m
        exp_samples:
          - labels: '{alertname="BluffwatchPeerCritical", alertstate="firing", job="b", partition="0", peer_id="ann", kind="concealment", severity="critical", area="peer"}'
            value: 69

  - name: a peer that the cap pushes out keeps its alert, and one listed as well loses it
    interval: 1m
    input_series:
      - series: bluffwatch_peer_alerts_firing{job="b", partition="0", peer_id="pushed-out", kind="projection", severity="warning"}
        values: 1 1 stale
      - series: bluffwatch_peer_alerts_firing{job="b", partition="0", peer_id="well", kind="projection", severity="warning"}
        values: 1 1 stale
      - series: bluffwatch_peer_info{job="b", peer_id="well"}
        values: 1x30
      - series: bluffwatch_peers_unlisted_in_trouble{job="b", partition="0"}
        values: 0 0 1x28
    promql_expr_test:
      - expr: count by (alertname, peer_id) (ALERTS{alertstate="firing", area=~"peer|fleet"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BluffwatchPeerWarning", peer_id="pushed-out"}', value: 1}
          - {labels: '{alertname="BluffwatchPeersUnlisted"}', value: 1}

  - name: a broken resolver is fleet-wide, through a rebalance, until few peers are left accused
    interval: 1m
    input_series:
      - series: bluffwatch_peers_unacknowledged{job="b", partition="0", kind="calibration_divergence"}
        values: 0 6 20 20 stale _x9 20 6 6 3 3
      - series: bluffwatch_peers{job="b", partition="0", verdict="SYSTEMATIC_BLUFFER"}
        values: 0 6 20 20 stale _x9 20 6 6 3 3
      - series: bluffwatch_peers{job="b", partition="0", verdict="CALIBRATED_PEER"}
        values: 20 14 0 0 stale _x9 0 14 14 17 17
      - series: bluffwatch_peers{job="b", partition="1", verdict="CALIBRATED_PEER"}
        values: 20x20
      - series: bluffwatch_peers{job="b", partition="1", verdict="UNCALIBRATED_PEER"}
        values: 1000x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BluffwatchFleetWide}
      - eval_time: 12m
        alertname: BluffwatchFleetWide
        exp_alerts:
          - exp_labels: {job: b, kind: calibration_divergence, severity: critical, area: fleet}
            exp_annotations:
              summary: Much of the fleet has a calibration_divergence alert
              description: >-
                50% of peers are affected. Suspect what they share, such as a resolver, an observer
                or the policy, before suspecting the peers.
              runbook: docs/runbook.md#bluffwatchfleetwide
      - {eval_time: 17m, alertname: BluffwatchFleetWide}
    promql_expr_test:
      - expr: sum(count_over_time(ALERTS{alertname="BluffwatchFleetWide"}[1h]))
        eval_time: 18m
        exp_samples: [{labels: "{}", value: 15}]

  - name: an acknowledgement is silent through an outage, and its end or a second alert pages
    interval: 1m
    input_series:
      - series: bluffwatch_peer_alerts_firing{job="b", partition="0", team="search", peer_id="ann", kind="concealment", severity="critical"}
        values: 1x9 stale _x9 1x9 2x4 1x9
      - series: bluffwatch_peer_alerts_acknowledged{job="b", partition="0", team="search", peer_id="ann", kind="concealment", severity="critical"}
        values: _x4 1x5 stale _x9 1x19 stale
      - {series: 'bluffwatch_peer_info{job="b", team="search", peer_id="ann"}', values: 1x9 stale _x9 1x24}
    promql_expr_test:
      # Minutes 0 to 3, then 30 to 34, and then 40 to 44.
      - expr: sum by (team) (count_over_time(ALERTS{alertname="BluffwatchPeerCritical"}[1h]))
        eval_time: 29m
        exp_samples: [{labels: '{team="search"}', value: 4}]
      - expr: sum by (team) (count_over_time(ALERTS{alertname="BluffwatchPeerCritical"}[1h]))
        eval_time: 44m
        exp_samples: [{labels: '{team="search"}', value: 14}]

  - name: one team's peers past the cap do not keep another team's alert alive
    interval: 1m
    input_series:
      - series: bluffwatch_peer_alerts_firing{job="b", partition="0", team="pay", peer_id="well", kind="projection", severity="warning"}
        values: 1 1 stale
      - {series: 'bluffwatch_peers_unlisted_in_trouble{job="b", partition="0"}', values: 0x30}
      - {series: 'bluffwatch_peers_unlisted_in_trouble{job="b", partition="0", team="search"}', values: 9x30}
    promql_expr_test:
      - expr: count by (alertname, team) (ALERTS{alertstate="firing", area=~"peer|fleet"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="BluffwatchPeersUnlisted", team="search"}', value: 1}]

  - name: trouble is one team's until it spreads, and ends when its series are gone
    interval: 1m
    input_series:
      - {series: 'bluffwatch_peers{job="b", partition="0", team="search", verdict="CALIBRATED_PEER"}', values: 10x9}
      - {series: 'bluffwatch_peers{job="b", partition="0", team="pay", verdict="CALIBRATED_PEER"}', values: 10x9}
      - {series: 'bluffwatch_peers_unacknowledged{job="b", partition="0", team="search", kind="concealment"}', values: 8 8 8 stale}
      - {series: 'bluffwatch_peers_unacknowledged{job="b", partition="0", team="pay", kind="concealment"}', values: 1 1 4 stale}
    promql_expr_test:
      - expr: count by (alertname, team) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{alertname="BluffwatchTeamWide", team="search"}', value: 1}]
      - expr: count by (alertname, team) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="BluffwatchTeamWide", team="search"}', value: 1}
          - {labels: '{alertname="BluffwatchFleetWide"}', value: 1}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: []}

  - name: a balance that stays low is a warning to its team, and a dip is none
    interval: 1m
    input_series:
      - {series: 'bluffwatch_peers{job="b", partition="0", verdict="CALIBRATED_PEER"}', values: 0x20}
      - {series: 'bluffwatch_peers_low_on_stake{job="b", partition="0", team="search"}', values: 1x20}
      - {series: 'bluffwatch_peers_low_on_stake{job="b", partition="0", team="pay"}', values: 1x5 stale}
    promql_expr_test:
      - expr: count by (alertname, team) (ALERTS{alertstate="firing", area="stakes"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="BluffwatchStakesLow", team="search"}', value: 1}]

  - name: a healthy deployment, with a short rebalance and two owners for a moment, is silent
    interval: 1m
    input_series:
      - {series: 'up{job="bluffwatch", instance="a"}', values: 1x9 0 0 1x500}
      - {series: 'bluffwatch_ready{job="bluffwatch", instance="a"}', values: 1x9 0 0 1x500}
      - {series: 'bluffwatch_ledger_partitions{job="bluffwatch"}', values: 1x500}
      - series: bluffwatch_peers{job="bluffwatch", instance="a", partition="0", verdict="CALIBRATED_PEER"}
        values: 20x9 stale _ 20x500
      - series: bluffwatch_peers_unacknowledged{job="bluffwatch", instance="a", partition="0", kind="concealment"}
        values: 4x500
      - series: bluffwatch_peers_unacknowledged{job="bluffwatch", instance="b", partition="0", kind="concealment"}
        values: _x12 4 stale
      - {series: 'bluffwatch_last_progress_timestamp_seconds{job="bluffwatch"}', values: 0+60x500}
      - {series: 'bluffwatch_lag_records{job="bluffwatch", topic="claims", partition="0"}', values: 900000-1500x500}
      - {series: 'bluffwatch_events_total{job="bluffwatch", topic="claims"}', values: 0+1000x500}
      - {series: 'bluffwatch_events_total{job="bluffwatch", topic="resolutions"}', values: 0+900x500}
      - {series: 'bluffwatch_rejected_total{job="bluffwatch", cause="invalid"}', values: 0+10x500}
      - {series: 'bluffwatch_rejected_total{job="bluffwatch", cause="unauthorised"}', values: 0x500}
      - {series: 'bluffwatch_commits_refused_total{job="bluffwatch"}', values: 0x9 2x500}
      - {series: 'bluffwatch_event_latency_seconds_bucket{job="bluffwatch", le="0.1"}', values: 0+100x500}
      - {series: 'bluffwatch_event_latency_seconds_bucket{job="bluffwatch", le="+Inf"}', values: 0+100x500}
      - {series: 'bluffwatch_claims{job="bluffwatch", partition="0", state="decided"}', values: 900x500}
      - {series: 'bluffwatch_claims{job="bluffwatch", partition="0", state="open"}', values: 9000x500}
      - {series: 'bluffwatch_claims{job="bluffwatch", partition="0", state="overdue"}', values: 50x500}
      - {series: 'bluffwatch_webhook_oldest_queued_seconds{job="bluffwatch", endpoint="chat"}', values: 0 60 120 0x500}
      - {series: 'bluffwatch_webhook_disabled{job="bluffwatch", endpoint="chat"}', values: 0x500}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[9h])', eval_time: 8h, exp_samples: []}

  - name: with every worker gone, the partitions stay unwatched for as long as it lasts
    interval: 1m
    input_series:
      - {series: 'bluffwatch_ledger_partitions{job="bluffwatch"}', values: 2 2 stale}
      - {series: 'bluffwatch_peers{job="bluffwatch", partition="0", verdict="CALIBRATED_PEER"}', values: 1 1 stale}
      - {series: 'bluffwatch_peers{job="bluffwatch", partition="1", verdict="CALIBRATED_PEER"}', values: 1 1 stale}
      - {series: 'up{job="bluffwatch", instance="a"}', values: 1 1 0x200}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 6m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="BluffwatchPartitionsUnwatched"}', value: 1}
          - {labels: '{alertname="BluffwatchProcessDown"}', value: 1}

  - name: nothing is scraped at all
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{alertname="BluffwatchNeverSeen"}', value: 1}]

  - name: a stalled worker, a growing backlog, slow verdicts and refused commits
    interval: 1m
    input_series:
      - {series: 'bluffwatch_ledger_partitions{job="b"}', values: 1x30}
      - {series: 'bluffwatch_peers{job="b", partition="0", verdict="CALIBRATED_PEER"}', values: 1x30}
      - {series: 'bluffwatch_last_progress_timestamp_seconds{job="b"}', values: 0 60 120x28}
      - {series: 'bluffwatch_lag_records{job="b", topic="claims", partition="0"}', values: 0+5000x30}
      - {series: 'bluffwatch_event_latency_seconds_bucket{job="b", le="15.0"}', values: 0+50x30}
      - {series: 'bluffwatch_event_latency_seconds_bucket{job="b", le="60.0"}', values: 0+100x30}
      - {series: 'bluffwatch_event_latency_seconds_bucket{job="b", le="+Inf"}', values: 0+100x30}
      - {series: 'bluffwatch_commits_refused_total{job="b"}', values: 0+1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 6m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BluffwatchWorkerStalled"}', value: 1}
          - {labels: '{alertname="BluffwatchFallingBehind"}', value: 1}
          - {labels: '{alertname="BluffwatchVerdictsSlow"}', value: 1}
          - {labels: '{alertname="BluffwatchCommitsRefused"}', value: 1}

  - name: bad input, a forged event, no resolutions and low coverage
    interval: 1m
    input_series:
      - {series: 'bluffwatch_events_total{job="b", topic="claims"}', values: 0+90x90}
      - {series: 'bluffwatch_events_total{job="b", topic="resolutions"}', values: 0x90}
      - {series: 'bluffwatch_rejected_total{job="b", cause="invalid"}', values: 0+10x90}
      - {series: 'bluffwatch_rejected_total{job="b", cause="bad_signature"}', values: 0x60 1x30}
      - {series: 'bluffwatch_claims{job="b", partition="0", state="decided"}', values: 70x90}
      - {series: 'bluffwatch_claims{job="b", partition="0", state="overdue"}', values: 30x90}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing", area!="pipeline"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="BluffwatchEventsRejected", cause="invalid"}', value: 1}
          - {labels: '{alertname="BluffwatchImpersonation", cause="bad_signature"}', value: 1}
          - {labels: '{alertname="BluffwatchResolutionsStopped"}', value: 1}
          - {labels: '{alertname="BluffwatchCoverageLow"}', value: 1}

  - name: a day-old review, a resolver's jump and steady refusals alert, and their milder kin do not
    interval: 1m
    input_series:
      - {series: 'bluffwatch_oldest_review_timestamp_seconds{job="b"}', values: -86400x40}
      - {series: 'bluffwatch_oldest_review_timestamp_seconds{job="worked"}', values: -7200x40}
      - {series: 'bluffwatch_resolver_pass_rate_jump{job="b", resolver_id="broken"}', values: 1x40}
      - {series: 'bluffwatch_resolver_pass_rate_jump{job="b", resolver_id="steady"}', values: 0x40}
      - {series: 'bluffwatch_requests_refused_total{job="b", route="/v1/traces", cause="too_large"}', values: 0+1x40}
      - {series: 'bluffwatch_requests_refused_total{job="b", route="/v1/events", cause="overloaded"}', values: 0+1x40}
      - {series: 'bluffwatch_requests_refused_total{job="b", route="/v1/events", cause="malformed"}', values: 0x25 1x14}
    promql_expr_test:
      - expr: count by (alertname, job, resolver_id, cause) (ALERTS{alertstate="firing", area!="pipeline"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="BluffwatchReviewsWaiting", job="b"}', value: 1}
          - {labels: '{alertname="BluffwatchResolverJump", job="b", resolver_id="broken"}', value: 1}
          - {labels: '{alertname="BluffwatchRequestsRefused", job="b", cause="too_large"}', value: 1}

  - name: a dead endpoint and a disabled one are one alert each
    interval: 1m
    input_series:
      - {series: 'bluffwatch_webhook_oldest_queued_seconds{job="b", endpoint="dead"}', values: 0+60x15}
      - {series: 'bluffwatch_webhook_oldest_queued_seconds{job="b", endpoint="gone"}', values: 0+60x15}
      - {series: 'bluffwatch_webhook_disabled{job="b", endpoint="dead"}', values: 0x15}
      - {series: 'bluffwatch_webhook_disabled{job="b", endpoint="gone"}', values: 1x15}
    promql_expr_test:
      - expr: count by (alertname, endpoint) (ALERTS{alertstate="firing", area="notifier"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="BluffwatchWebhookStuck", endpoint="dead"}', value: 1}
          - {labels: '{alertname="BluffwatchWebhookDisabled", endpoint="gone"}', value: 1}
