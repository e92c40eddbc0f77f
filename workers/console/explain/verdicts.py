"""A verdict on one line, and who has acknowledged it on another."""

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.streams.base.times import UNDATED, to_millis
from bluffwatch.workers.console.terminal import say

_STYLES = {"info": "cyan", "warning": "yellow", "critical": "bold red"}


def show_verdict(verdict: Verdict) -> None:
    firing = verdict.status == "firing"
    state = verdict.severity if firing else verdict.status
    what = verdict.pattern or verdict.kind
    where = f" in {verdict.subject}" if verdict.subject else ""
    when = "undated" if to_millis(verdict.at) == UNDATED else f"{verdict.at:%Y-%m-%d %H:%M:%S}"
    say(
        f"{when}  {state:<9} {verdict.peer_id}  {verdict.verdict} "
        f"({what}{where}) {verdict.directive}: {verdict.message}",
        _STYLES[verdict.severity] if firing else "green",
    )
    if held := verdict.acknowledged:
        by, why = (
            f" by {held.actor}" if held.actor else "",
            f": {held.reason}" if held.reason else "",
        )
        say(f"  Acknowledged until {held.until:%Y-%m-%d %H:%M} UTC{by}{why}", "dim")
