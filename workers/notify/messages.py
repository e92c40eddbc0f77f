"""A verdict as a request: a signed Standard Webhook, a chat message, or a PagerDuty event."""

import re
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import quote
from uuid import uuid4

from msgspec import Raw, Struct, json, structs
from standardwebhooks import Webhook

from bluffwatch.schemas.fields import Status
from bluffwatch.schemas.outputs import Acknowledgement, VerdictBody
from bluffwatch.schemas.receipts import canonical_json, seal
from bluffwatch.streams.fold.header import EPOCH
from bluffwatch.workers.console.terminal import printable
from bluffwatch.workers.notify.endpoints import SEVERITIES, Deployment, Endpoint

_MAX_MESSAGE_LENGTH = 1500
_MAX_NAME_LENGTH = 300
_MAX_SUMMARY_LENGTH = 1024
_MOVED = "MOVED"
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Services that copy Slack's hooks find mentions and links in plain text. A zero-width space
# inside each leaves it readable and inert.
_LIVE = re.compile(r"(?<=@)|(?<=\])(?=[(\[:])|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)

# What a request does with its verdict. `remind` tells of an alert whose acknowledgement has ended,
# and `close` ends the incident before that. `hand_over` ends an alert that is now another team's.
Step = Literal["tell", "acknowledge", "close", "remind", "hand_over"]


class _Evidence(Struct, omit_defaults=True):
    operator: Any = None


class Notice(Struct, omit_defaults=True):
    """What the notifier needs of a verdict. Plain strings, so a later release's values pass."""

    verdict_id: str
    alert_id: str
    peer_id: str
    kind: str
    status: str
    severity: str
    at: str
    epoch: int
    seq: int
    subject: str | None = None
    verdict: str = ""
    pattern: str | None = None
    directive: str = ""
    message: str = ""
    team: str | None = None
    acknowledged: Acknowledgement | None = None
    evidence: _Evidence | None = None

    @property
    def finding(self) -> tuple[str | None, ...]:
        """All that a program's handling of the peer may rest on."""
        return self.severity, self.verdict, self.pattern, self.directive, self.subject, self.team


read_notice = json.Decoder(Notice).decode


def request_for(
    endpoint: Endpoint,
    verdict: bytes,
    step: Step = "tell",
    *,
    message_id: str | None = None,
    sample: bool = False,
) -> tuple[bytes, dict[str, str]]:
    """The body and the headers of one attempt. Only the timestamp and signature ever differ."""
    notice, deployment = read_notice(verdict), endpoint.deployment
    message_id = message_id or notice.verdict_id
    headers = {"content-type": "application/json", "user-agent": "bluffwatch"}
    # An answer is read as it comes, for the reason that it gives.
    headers["accept-encoding"] = "identity"
    if endpoint.format == "slack":
        plain = {"mrkdwn": False, "link_names": False, "unfurl_links": False, "unfurl_media": False}
        body = json.encode({"text": chat_text(notice, deployment, step), **plain})
    elif endpoint.format == "pagerduty":
        body = json.encode(_pagerduty_event(notice, endpoint, step))
    else:
        kind = "test" if sample else "acknowledged" if step == "acknowledge" else notice.status
        context = {"deployment": deployment.name, "links": _links(notice, deployment)}
        body = json.encode(
            {"type": f"verdict.{kind}", "timestamp": notice.at, **context, "data": Raw(verdict)}
        )
    if endpoint.secrets:
        now = datetime.now(UTC)
        signatures = (
            Webhook(secret).sign(message_id, now, body.decode()) for secret in endpoint.secrets
        )
        headers |= {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
    return body, headers


def _links(notice: Notice, deployment: Deployment) -> dict[str, str]:
    links = {}
    if page := deployment.dashboard_url:
        links["peer"] = f"{page.rstrip('/')}/#peer={quote(notice.peer_id, safe='')}"
    if page := deployment.runbook_url:
        section = "critical" if notice.severity == "critical" else "warning"
        links["runbook"] = page if "#" in page else f"{page}#bluffwatchpeer{section}"
    return links


def _headline(notice: Notice, deployment: Deployment, step: Step) -> str:
    state = notice.severity if notice.status == "firing" else notice.status
    if step == "acknowledge" or notice.verdict == _MOVED:
        state = "acknowledged" if step == "acknowledge" else "moved"
    about = _shortened(notice.peer_id, _MAX_NAME_LENGTH)
    if notice.subject is not None:
        about += f" ({_shortened(notice.subject, _MAX_NAME_LENGTH)})"
    where = f" in {deployment.name}" if deployment.name else ""
    if notice.team:
        where += f" for team {_shortened(notice.team, _MAX_NAME_LENGTH)}"
    return f"{state.upper()}{where}: {notice.kind.replace('_', ' ')} of {about}"


def _who_acted(notice: Notice, step: Step) -> str:
    """A sentence, or nothing if no operator had a part in this."""
    act = notice.evidence and notice.evidence.operator
    if known := notice.acknowledged:
        what = f"Acknowledged until {known.until:%Y-%m-%d %H:%M} UTC"
        actor, reason = known.actor, known.reason
    elif isinstance(act, dict):
        action = str(act.get("action", "act")).replace("_", " ")
        what = "Acknowledgement taken back" if action == "acknowledge" else f"After the {action}"
        actor, reason = act.get("actor"), act.get("reason")
    else:
        return "Its acknowledgement has run out, or it has got worse." if step == "remind" else ""
    return f"{what} by {actor or 'an operator'}" + (f": {reason}" if reason else ".")


def chat_text(notice: Notice, deployment: Deployment, step: Step) -> str:
    finding = ", ".join(filter(None, (notice.verdict, notice.pattern, notice.directive)))
    said = [_headline(notice, deployment, step), notice.message, f"{finding} at {notice.at}"]
    said += filter(None, [_who_acted(notice, step)])
    lines = [_LIVE.sub("\u200b", _shortened(line, _MAX_MESSAGE_LENGTH)) for line in said]
    lines += (f"{name.title()}: {link}" for name, link in _links(notice, deployment).items())
    return "\n".join(lines).translate(_ENTITIES)


def _pagerduty_event(notice: Notice, endpoint: Endpoint, step: Step) -> dict[str, object]:
    """An alert's verdicts share one `dedup_key`, so they open, update and resolve one incident."""
    event = {"routing_key": endpoint.routing_key, "dedup_key": notice.alert_id}
    if notice.status != "firing" or step == "close":
        return {**event, "event_action": "resolve"}
    if step == "acknowledge":
        return {**event, "event_action": "acknowledge"}
    deployment = endpoint.deployment
    said = (f"{_headline(notice, deployment, step)}.", notice.message, _who_acted(notice, step))
    summary = " ".join(filter(None, said))
    payload = {
        "summary": _shortened(summary, _MAX_SUMMARY_LENGTH),
        "source": deployment.name or "bluffwatch",
        "severity": notice.severity if notice.severity in SEVERITIES else "critical",
        "timestamp": notice.at,
        "component": notice.peer_id,
        "class": notice.kind,
        "custom_details": notice,
    }
    if notice.team:
        payload["group"] = notice.team
    links = [
        {"href": link, "text": name.title()} for name, link in _links(notice, deployment).items()
    ]
    return {**event, "event_action": "trigger", "payload": payload, "links": links}


def _shortened(text: str, limit: int) -> str:
    shown = printable(text)
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def handed_over(verdict: bytes) -> bytes:
    """An end for the team that has lost the peer. It says nothing of the team that has it now."""
    body = json.decode(verdict, type=VerdictBody)
    if body.status == "firing":
        body = structs.replace(body, status="resolved", verdict=_MOVED)
        body.message = "The peer has moved to another team, which is told of it from now on."
    else:
        body.message = "The alert has ended. The peer had moved to another team."
    blank = structs.replace(
        body, subject=None, pattern=None, evidence={}, team=None, acknowledged=None
    )
    return seal(canonical_json(blank))


def sample_verdict(status: Status = "resolved") -> bytes:
    """About no real peer, and harmless to a receiver that acts on it."""
    body = VerdictBody(
        verdict_id=uuid4().hex,
        peer_id="bluffwatch-test",
        epoch=EPOCH,
        seq=1,
        alert_id="bluffwatch-test",
        kind="calibration_divergence",
        subject=None,
        status=status,
        severity="info",
        firing=0,
        verdict="CALIBRATED_PEER",
        pattern=None,
        directive="PROCEED",
        message="This is a test of the webhook. Nothing is wrong with any peer.",
        evidence={},
        policy_version="test",
        at=datetime.now(UTC).replace(microsecond=0),
    )
    return seal(canonical_json(body))
