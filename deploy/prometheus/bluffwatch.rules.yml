# Needs Prometheus 2.42 or later.
# Scrape all processes of one deployment under one job whose name begins with "bluffwatch".
# Each alert has a section of docs/runbook.md. Tests: promtool test rules bluffwatch.tests.yml
# Links come from the external labels dashboard_url and runbook_url: see prometheus.yml.
groups:
  - name: bluffwatch-fleet
    rules:
      # A partition's series vanish while it moves, is rebuilt or has no worker. That is no news
      # about its peers, so each ":held" series keeps its last value until the partition reports.
      - record: job_partition:bluffwatch_peers:held
        expr: |
          max by (job, partition, team, verdict) (bluffwatch_peers)
          or job_partition:bluffwatch_peers:held
          unless on (job, partition) bluffwatch_peers

      - record: job_partition:bluffwatch_peers_alerting:held
        expr: |
          max by (job, partition, team, kind) (bluffwatch_peers_alerting)
          or job_partition:bluffwatch_peers_alerting:held
          unless on (job, partition) bluffwatch_peers

      - record: job_partition:bluffwatch_peers_unacknowledged:held
        expr: |
          max by (job, partition, team, kind) (bluffwatch_peers_unacknowledged)
          or job_partition:bluffwatch_peers_unacknowledged:held
          unless on (job, partition) bluffwatch_peers

      - record: job_partition:bluffwatch_claims:held
        expr: |
          max by (job, partition, team, state) (bluffwatch_claims)
          or job_partition:bluffwatch_claims:held
          unless on (job, partition) bluffwatch_peers

      - record: job_partition:bluffwatch_peers_unlisted_in_trouble:held
        expr: |
          max by (job, partition, team) (bluffwatch_peers_unlisted_in_trouble)
          or job_partition:bluffwatch_peers_unlisted_in_trouble:held
          unless on (job, partition) bluffwatch_peers

      - record: job_partition:bluffwatch_peers_low_on_stake:held
        expr: |
          max by (job, partition, team) (bluffwatch_peers_low_on_stake)
          or job_partition:bluffwatch_peers_low_on_stake:held
          unless on (job, partition) bluffwatch_peers

      # A peer's alert ends only when the peer is listed without it, or its partition lists all of
      # its team's peers in trouble and this is not one of them.
      - record: peer:bluffwatch_peer_alerts_firing:held
        expr: |
          max by (job, partition, team, peer_id, kind, severity) (bluffwatch_peer_alerts_firing)
          or (
            peer:bluffwatch_peer_alerts_firing:held
            unless on (job, peer_id) bluffwatch_peer_info
            unless (
              peer:bluffwatch_peer_alerts_firing:held
              and on (job, partition) bluffwatch_peers_unlisted_in_trouble
              unless on (job, partition, team) (bluffwatch_peers_unlisted_in_trouble > 0)
            )
          )

      - record: peer:bluffwatch_peer_alerts_acknowledged:held
        expr: |
          max by (job, partition, team, peer_id, kind, severity) (bluffwatch_peer_alerts_acknowledged)
          or (
            peer:bluffwatch_peer_alerts_acknowledged:held
            and peer:bluffwatch_peer_alerts_firing:held
            unless on (job, peer_id) bluffwatch_peer_info
          )

      - record: peer:bluffwatch_peer_alerts_unacknowledged:held
        expr: |
          peer:bluffwatch_peer_alerts_firing:held - peer:bluffwatch_peer_alerts_acknowledged:held
          or peer:bluffwatch_peer_alerts_firing:held

      - record: job_kind:bluffwatch_peers_alerting:sum
        expr: sum by (job, kind) (job_partition:bluffwatch_peers_alerting:held)

      - record: job_kind:bluffwatch_peers_unacknowledged:sum
        expr: sum by (job, kind) (job_partition:bluffwatch_peers_unacknowledged:held)

      - record: job_team_kind:bluffwatch_peers_unacknowledged:sum
        expr: |
          sum by (job, team, kind) (job_partition:bluffwatch_peers_unacknowledged:held{team!=""})

      # Only a peer with enough outcomes can be accused, so the others do not dilute these shares.
      - record: job_kind:bluffwatch_peers_unacknowledged:ratio
        expr: |
          job_kind:bluffwatch_peers_unacknowledged:sum{kind="calibration_divergence"}
          / on (job) group_left ()
          (sum by (job) (job_partition:bluffwatch_peers:held{verdict!="UNCALIBRATED_PEER"}) > 0)
          or
          job_kind:bluffwatch_peers_unacknowledged:sum{kind!="calibration_divergence"}
          / on (job) group_left ()
          (sum by (job) (job_partition:bluffwatch_peers:held) > 0)

      - record: job_team_kind:bluffwatch_peers_unacknowledged:ratio
        expr: |
          job_team_kind:bluffwatch_peers_unacknowledged:sum{kind="calibration_divergence"}
          / on (job, team) group_left ()
          (sum by (job, team) (job_partition:bluffwatch_peers:held{verdict!="UNCALIBRATED_PEER"}) > 0)
          or
          job_team_kind:bluffwatch_peers_unacknowledged:sum{kind!="calibration_divergence"}
          / on (job, team) group_left ()
          (sum by (job, team) (job_partition:bluffwatch_peers:held) > 0)

      # It begins at a quarter of the fleet and lasts down to a tenth. Trouble that keeps to one
      # team is that team's.
      - alert: BluffwatchFleetWide
        expr: |
          (
            job_kind:bluffwatch_peers_unacknowledged:ratio >= 0.25
            and job_kind:bluffwatch_peers_unacknowledged:sum >= 5
            or
            job_kind:bluffwatch_peers_unacknowledged:ratio >= 0.1
            and job_kind:bluffwatch_peers_unacknowledged:sum >= 3
            and on (job, kind) ALERTS{alertname="BluffwatchFleetWide", alertstate="firing"}
          )
          unless job_kind:bluffwatch_peers_unacknowledged:sum
          - max by (job, kind) (job_team_kind:bluffwatch_peers_unacknowledged:sum) < 3
        labels: {severity: critical, area: fleet}
        annotations:
          summary: Much of the fleet has a {{ $labels.kind }} alert
          description: >-
            {{ $value | humanizePercentage }} of peers are affected. Suspect what they share, such
            as a resolver, an observer or the policy, before suspecting the peers.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchfleetwide'

      - alert: BluffwatchTeamWide
        expr: |
          job_team_kind:bluffwatch_peers_unacknowledged:ratio >= 0.25
          and job_team_kind:bluffwatch_peers_unacknowledged:sum >= 5
          or
          job_team_kind:bluffwatch_peers_unacknowledged:ratio >= 0.1
          and job_team_kind:bluffwatch_peers_unacknowledged:sum >= 3
          and on (job, team, kind) ALERTS{alertname="BluffwatchTeamWide", alertstate="firing"}
        labels: {severity: critical, area: team}
        annotations:
          summary: Much of the team {{ $labels.team }} has a {{ $labels.kind }} alert
          description: >-
            {{ $value | humanizePercentage }} of its peers are affected. Suspect what they share,
            such as a resolver or a model, before suspecting the peers.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchteamwide'

      # No "for": a verdict has already waited for its evidence.
      - alert: BluffwatchPeerCritical
        expr: peer:bluffwatch_peer_alerts_unacknowledged:held{severity="critical"} > 0
        labels: {severity: critical, area: peer}
        annotations:
          summary: A peer has a critical {{ $labels.kind }} alert
          description: Run `bluffwatch explain` on the peer that the peer_id label names.
          dashboard: >-
            {{ with $externalLabels.dashboard_url }}{{ . }}/#peer={{ urlquery $labels.peer_id }}{{ end }}
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchpeercritical'

      - alert: BluffwatchPeerWarning
        expr: peer:bluffwatch_peer_alerts_unacknowledged:held{severity="warning"} > 0
        labels: {severity: warning, area: peer}
        annotations:
          summary: A peer has a {{ $labels.kind }} warning
          description: Run `bluffwatch explain` on the peer that the peer_id label names.
          dashboard: >-
            {{ with $externalLabels.dashboard_url }}{{ . }}/#peer={{ urlquery $labels.peer_id }}{{ end }}
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchpeerwarning'

      - alert: BluffwatchPeersUnlisted
        expr: sum by (job, team) (job_partition:bluffwatch_peers_unlisted_in_trouble:held) > 0
        for: 10m
        labels: {severity: warning, area: fleet}
        annotations:
          summary: Some peers in trouble have no alert of their own
          description: "{{ $value }} of them are past the cap that --peer-series sets."
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchpeersunlisted'

      - alert: BluffwatchStakesLow
        expr: sum by (job, team) (job_partition:bluffwatch_peers_low_on_stake:held) > 0
        for: 15m
        keep_firing_for: 1h
        labels: {severity: warning, area: stakes}
        annotations:
          summary: Some peers are running out of stake
          description: >-
            {{ $value }} have a low balance, and a critical claim loses weight without a stake.
            The query bluffwatch_peer_stake_low == 1 names them.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchstakeslow'

      - alert: BluffwatchCoverageLow
        expr: |
          sum by (job, team) (job_partition:bluffwatch_claims:held{state=~"overdue|expired"})
          / (sum by (job, team) (job_partition:bluffwatch_claims:held{state!="open"}) >= 100)
          > 0.2
        for: 1h
        labels: {severity: warning, area: fleet}
        annotations:
          summary: Many claims are never checked
          description: >-
            {{ $value | humanizePercentage }} of the claims that should have an outcome have none,
            which can bias every figure.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchcoveragelow'

      - alert: BluffwatchReviewsWaiting
        expr: time() - min by (job) (bluffwatch_oldest_review_timestamp_seconds) > 86400
        keep_firing_for: 10m
        labels: {severity: warning, area: fleet}
        annotations:
          summary: Nobody works the review queue
          description: The oldest drawn claim has waited {{ $value | humanizeDuration }}.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchreviewswaiting'

      - alert: BluffwatchResolverJump
        expr: max by (job, resolver_id) (bluffwatch_resolver_pass_rate_jump) == 1
        keep_firing_for: 10m
        labels: {severity: warning, area: fleet}
        annotations:
          summary: A resolver's pass rate has jumped
          description: Run `bluffwatch resolvers`, and check the one that the resolver_id label names.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchresolverjump'

  - name: bluffwatch-pipeline
    rules:
      - record: job:bluffwatch_ledger_partitions:held
        expr: max by (job) (bluffwatch_ledger_partitions) or job:bluffwatch_ledger_partitions:held

      - record: job:bluffwatch_partitions_unwatched:count
        expr: |
          job:bluffwatch_ledger_partitions:held
          - count by (job) (count by (job, partition) (bluffwatch_peers))
          or job:bluffwatch_ledger_partitions:held

      - record: job:bluffwatch_lag_records:sum
        expr: sum by (job) (max by (job, topic, partition) (bluffwatch_lag_records))

      - alert: BluffwatchNeverSeen
        expr: absent(job:bluffwatch_ledger_partitions:held)
        for: 10m
        labels: {severity: critical, area: pipeline}
        annotations:
          summary: Prometheus knows of no working bluffwatch
          description: No scraped process has reported a partition, so no other alert can fire.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchneverseen'

      - alert: BluffwatchPartitionsUnwatched
        expr: job:bluffwatch_partitions_unwatched:count > 0
        for: 5m
        keep_firing_for: 2m
        labels: {severity: critical, area: pipeline}
        annotations:
          summary: Part of the fleet is not being judged
          description: "{{ $value }} ledger partitions have no working owner, or are being rebuilt."
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchpartitionsunwatched'

      - alert: BluffwatchWorkerStalled
        expr: time() - bluffwatch_last_progress_timestamp_seconds > 60
        for: 4m
        keep_firing_for: 2m
        labels: {severity: critical, area: pipeline}
        annotations:
          summary: A worker gets nothing done
          description: Its last progress was {{ $value | humanizeDuration }} ago.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchworkerstalled'

      - alert: BluffwatchProcessDown
        expr: up{job=~"bluffwatch.*"} == 0 or bluffwatch_ready == 0
        for: 10m
        labels: {severity: warning, area: pipeline}
        annotations:
          summary: A bluffwatch process is down or not ready
          description: Its /readyz, or its log, says why.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchprocessdown'

      - alert: BluffwatchFallingBehind
        expr: |
          job:bluffwatch_lag_records:sum > 10000
          and deriv(job:bluffwatch_lag_records:sum[10m]) >= 0
        for: 10m
        keep_firing_for: 10m
        labels: {severity: critical, area: pipeline}
        annotations:
          summary: Events arrive faster than they are folded
          description: "{{ $value | humanize }} records wait, and the backlog is not shrinking."
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchfallingbehind'

      - alert: BluffwatchVerdictsSlow
        expr: |
          histogram_quantile(
            0.99, sum by (job, le) (rate(bluffwatch_event_latency_seconds_bucket[5m]))
          ) > 15
        for: 15m
        keep_firing_for: 5m
        labels: {severity: warning, area: pipeline}
        annotations:
          summary: Verdicts come late
          description: One event in a hundred waits {{ $value | humanizeDuration }} or more.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchverdictsslow'

      - alert: BluffwatchCommitsRefused
        expr: sum by (job) (increase(bluffwatch_commits_refused_total[15m])) > 10
        keep_firing_for: 5m
        labels: {severity: warning, area: pipeline}
        annotations:
          summary: Workers keep losing their state in Redis
          description: About {{ $value | printf "%.0f" }} commits were refused in 15 minutes.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchcommitsrefused'

      - alert: BluffwatchEventsRejected
        expr: |
          sum by (job, cause) (rate(bluffwatch_rejected_total[10m]))
          / on (job) group_left () (
            sum by (job) (rate(bluffwatch_events_total[10m]))
            + sum by (job) (rate(bluffwatch_rejected_total[10m]))
          ) > 0.05
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning, area: input}
        annotations:
          summary: Many events are rejected as {{ $labels.cause }}
          description: "{{ $value | humanizePercentage }} of all events, and none of them counts."
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatcheventsrejected'

      - alert: BluffwatchRequestsRefused
        expr: |
          sum by (job, route, cause) (
            increase(bluffwatch_requests_refused_total{
              route=~"/v1/(events|decide|traces|logs)|grpc",
              cause!~"overloaded|unavailable|storage_full|timeout|conflict"
            }[15m])
          ) > 0
        for: 20m
        labels: {severity: warning, area: input}
        annotations:
          summary: Requests to {{ $labels.route }} are refused as {{ $labels.cause }}
          description: Senders do not retry these, so their events are lost.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchrequestsrefused'

      - alert: BluffwatchImpersonation
        expr: |
          sum by (job, cause) (
            increase(bluffwatch_rejected_total{cause=~"bad_signature|unauthorised"}[1h])
          ) > 0
        labels: {severity: warning, area: input}
        annotations:
          summary: Someone spoke without the right to
          description: >-
            About {{ $value | printf "%.0f" }} events were rejected as {{ $labels.cause }} in the
            last hour.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchimpersonation'

      - alert: BluffwatchResolutionsStopped
        expr: |
          sum by (job) (increase(bluffwatch_events_total{topic="claims"}[6h])) >= 100
          and sum by (job) (increase(bluffwatch_events_total{topic="resolutions"}[6h])) == 0
        for: 1h
        labels: {severity: warning, area: input}
        annotations:
          summary: Claims arrive and outcomes do not
          description: Without resolutions, a peer that starts to bluff goes unnoticed.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchresolutionsstopped'

  - name: bluffwatch-notifier
    rules:
      - alert: BluffwatchWebhookStuck
        expr: |
          max by (job, endpoint) (bluffwatch_webhook_oldest_queued_seconds) > 600
          unless on (job, endpoint) (bluffwatch_webhook_disabled == 1)
        keep_firing_for: 5m
        labels: {severity: warning, area: notifier}
        annotations:
          summary: Verdicts do not reach the endpoint {{ $labels.endpoint }}
          description: The oldest has waited {{ $value | humanizeDuration }}.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchwebhookstuck'

      - alert: BluffwatchWebhookDisabled
        expr: max by (job, endpoint) (bluffwatch_webhook_disabled) == 1
        keep_firing_for: 5m
        labels: {severity: warning, area: notifier}
        annotations:
          summary: The endpoint {{ $labels.endpoint }} answered 410 and is disabled
          description: Its verdicts are kept until it is enabled again.
          runbook: '{{ or $externalLabels.runbook_url "docs/runbook.md" }}#bluffwatchwebhookdisabled'
