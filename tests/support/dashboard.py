"""Fleets to show in the dashboard, and ways to find things on its pages."""

from bluffwatch.workers.demo.story import BEAT_SECONDS, STORY_BEATS, Story
from tests.support.timeline import Timeline

MARKUP = '</script><!--<img src=x onerror=alert(1)>"><svg onload=alert(2)>&amp;{data}'
AWKWARD_IDS = [MARKUP, "..", "a/b?c=d&peer=e#f", "50% + x", "__proto__", "עברית 🙂", "w" * 200]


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
