"""The notifier: verdicts to webhooks."""
