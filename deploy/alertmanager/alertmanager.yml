# One page for each problem. Give the two receivers your own pager and ticket queue.
route:
  receiver: ticket
  # A pager opens one incident for each group, and a later alert in it wakes nobody. So each peer
  # has its own. The pipeline's alerts name no peer, and are one incident.
  group_by: [deployment, job, team, area, kind, peer_id]
  group_wait: 1m
  group_interval: 10m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: page
      # Long enough for a fault that spreads to be seen as one before the first peer pages.
      group_wait: 2m
      repeat_interval: 4h
      # For each team with a pager of its own. What no team's route takes goes to `page`.
      # routes:
      #   - matchers: [team="search"]
      #     receiver: page-search

inhibit_rules:
  # When a broken resolver makes much of the fleet look bad, the peers are not the news.
  - source_matchers: [alertname="BluffwatchFleetWide"]
    target_matchers: [area=~"peer|team"]
    equal: [deployment, job, kind]
  - source_matchers: [alertname="BluffwatchTeamWide"]
    target_matchers: [area="peer"]
    equal: [deployment, job, team, kind]
  - source_matchers: [alertname="BluffwatchFleetWide"]
    target_matchers: [alertname="BluffwatchPeersUnlisted"]
    equal: [deployment, job]
  - source_matchers: [alertname="BluffwatchTeamWide"]
    target_matchers: [alertname="BluffwatchPeersUnlisted"]
    equal: [deployment, job, team]
  - source_matchers: [area="pipeline", severity="critical"]
    target_matchers: [area="pipeline", severity="warning"]
    equal: [deployment, job]

# The peer_id label is text that an agent wrote. Escape it in any template that shows it.
receivers:
  - name: page
    # pagerduty_configs:
    #   - routing_key_file: /run/secrets/pagerduty
  # - name: page-search
  #   pagerduty_configs:
  #     - routing_key_file: /run/secrets/pagerduty-search
  - name: ticket
    # webhook_configs:
    #   - url: https://tickets.example.com/alertmanager
