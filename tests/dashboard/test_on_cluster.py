"""The dashboard in Chromium, in front of Kafka and Redis."""

from playwright.sync_api import expect

from tests.support.dashboard import bluffs, row


def test_the_fleet_is_shown(page, clustered):
    clustered.post(bluffs("k-bob"))
    page.goto(clustered.link)
    expect(row(page, "k-bob")).to_contain_text("Accused")
