"""Fleets to show in the dashboard, and ways to find things on its pages."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import expect

from bluffwatch.workers.demo.story import BEAT_SECONDS, STORY_BEATS, Story
from tests.services.cluster import Cluster
from tests.services.fixtures import unique_prefix
from tests.services.process import wait_until
from tests.support.server import create_token, serve
from tests.support.timeline import Timeline

# Without these, Chromium calls its maker's servers as it starts.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = '</script><!--<img src=x onerror=alert(1)>"><svg onload=alert(2)>&amp;{data}'
AWKWARD_IDS = [MARKUP, "..", "a/b?c=d&peer=e#f", "50% + x", "__proto__", "עברית 🙂", "w" * 200]


@contextmanager
def serve_cluster(services, folder):
    """A server in front of Kafka and Redis, with a worker. Its `link` signs in as an operator."""
    cluster = Cluster(services.kafka, services.redis, unique_prefix(), folder)
    token = create_token(folder, "operator")
    try:
        # It runs an event loop, and Playwright may already have one on this thread.
        with ThreadPoolExecutor() as thread:
            thread.submit(cluster.create_topics).result()
        cluster.worker()
        tokens = folder / "data" / "tokens.json"
        with serve(folder, "--tokens", tokens, env=cluster.env, token=token) as server:
            server.link = f"{server.url}/#token={token}"
            wait_until(lambda: server.http.get("/readyz").is_success, "the cluster")
            yield server
    finally:
        cluster.remove()


def play_story(seed, beats=STORY_BEATS):
    """The demo's story on a timeline."""
    line, story, heard = Timeline(), Story(seed), 0
    for _ in range(beats):
        line.send(*story.next_beat())
        line.wait(BEAT_SECONDS)
        for verdict in line.verdicts[heard:]:
            story.hear(verdict)
        heard = len(line.verdicts)
    line.send(*story.loose_ends())
    return line


def scored(peer_id, confidence, outcomes, prefix="c", **fields):
    """A claim and its resolution for each outcome."""
    events = []
    for number, outcome in enumerate(outcomes):
        ids = {"peer_id": peer_id, "claim_id": f"{prefix}{number}"}
        events.append({"type": "claim", **ids, "confidence": confidence, **fields})
        events.append({"type": "resolution", **ids, "outcome": outcome})
    return events


def bluffs(peer_id, **fields):
    return scored(peer_id, 0.99, [False] * 40, **fields)


def hostile_events():
    """Markup in every field that an agent or an operator can write, and awkward ids."""
    evidence = {"searched": [MARKUP], "sample_size": 3, "excluded": [MARKUP]}
    external = {"scope": "external", "statement": MARKUP, "evidence": evidence}
    about = {"peer_id": MARKUP}
    return [
        {"type": "policy", "policy": {"declaration_grace_seconds": 0}},
        *({"type": "claim", "peer_id": each, "claim_id": "x"} for each in AWKWARD_IDS),
        {"type": "claim", "peer_id": "safe\u202egnp.exe", "claim_id": "x"},
        {"type": "new_version", **about, "version": MARKUP, "reason": MARKUP},
        *bluffs(MARKUP, prefix=MARKUP, domain=MARKUP, **external),
        {"type": "declaration", **about, "capabilities": [MARKUP], "source": MARKUP},
        {"type": "observation", **about, "capability": MARKUP, "context": MARKUP},
        {"type": "reported_signal", **about, "reason": MARKUP},
        {"type": "contingency_plan", **about, "plan": MARKUP},
    ]


def names(page):
    """The names in the rows that are drawn."""
    return page.locator(".rows .cell-peer a")


def row(page, peer_id):
    return page.get_by_role("row").filter(has=page.get_by_text(peer_id, exact=True))


def tile(page, status):
    return page.locator(f".tile[data-status={status}] strong")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def shown_effect(page):
    """The open dialog's effect, once it has been worked out."""
    expect(page.locator("dialog .primary")).to_be_enabled()
    return card(page, "Effect")


def confirm(page, reason):
    shown_effect(page)
    page.get_by_label("Reason").fill(reason)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)


def overflowing(page):
    """The parts of the page that scroll sideways, or are cut off at the side."""
    return page.evaluate(
        """() => [...document.querySelectorAll("html, main > *, .grid, .card, .stacks, dialog")]
        .filter((each) => each.checkVisibility({ visibilityProperty: true }))
        .filter((each) => each.scrollWidth > each.clientWidth)
        .map((each) => each.ariaLabel ?? each.className)"""
    )
