"""What is left out of an answer for a caller who may not see all of it.

An agent must not learn what the operator knows or plans about it. A guest, who is any program on
the machine of a server with no tokens, must not read claims' words. A team must not read another's
outputs.
"""

import re

from msgspec import DecodeError, Struct, json, structs

from bluffwatch.schemas.outputs import OutputTopic, Rejection, Verdict
from bluffwatch.schemas.reports.capability import CapabilityReport
from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.schemas.reports.peers import PeerAlerts, PeerReport, Turn
from bluffwatch.workers.backend.roles import Caller
from bluffwatch.workers.backend.teams import resealed, verdict_for_teams

# Signs of concealment that come from the operator: a tip, and the results of probes.
_OPERATORS_SIGNALS = ("reported_by_operator", "sandbagging")
# The acts whose effect an agent can see anyway. It never learns who did them, or why.
_OPEN_ACTS = ("new_version", "pardon", "retire", "return", "stake_grant", "void_window")
_WITHHELD = "The operator can see why."
_PLAIN_MEMBER = re.compile(
    r'"(?:type|at|peer_id|claim_id|resolver_id|observer_id)"\s*:\s*"(?:[^"\\]|\\.)*"'
)


class _Whose(Struct):
    peer_id: str | None = None
    team: str | None = None


_whose = json.Decoder(_Whose).decode


def output_for_teams(topic: OutputTopic, body: bytes, caller: Caller) -> bytes | None:
    """None for what is not theirs, or cannot be told to be."""
    try:
        whose = _whose(body)
        if topic == "verdicts":
            # By its team when it was published, so that a reader who lags still hears each end.
            if b'"former_team"' not in body:
                return body if whose.team in caller.teams else None
            verdict = verdict_for_teams(json.decode(body, type=Verdict), caller.teams)
            return None if verdict is None else json.encode(verdict)
        if not caller.reaches(whose.peer_id):
            return None
        return body if topic == "assessments" else _rejection_for_teams(body, caller)
    except DecodeError:
        return None


def _rejection_for_teams(body: bytes, caller: Caller) -> bytes | None:
    rejection = json.decode(body, type=Rejection)
    # A stranger who names one of their peers is not theirs to hear of.
    is_own = rejection.sender_id == rejection.peer_id or caller.subject_id is not None
    if rejection.cause == "unauthorised" and not is_own:
        return None
    # An offset counts every team's events.
    rejection.position = structs.replace(rejection.position, partition=0, offset=0, index=0)
    return json.encode(rejection)


def verdict_for_agent(verdict: Verdict) -> Verdict:
    if verdict.kind == "concealment":
        # Every such verdict reads alike, since one that read differently would give away a tip.
        return resealed(
            verdict,
            subject=None,
            pattern=None,
            # Below HALT, the severity follows the stance.
            severity="critical" if verdict.directive == "HALT" else "warning",
            message=_WITHHELD,
            evidence={},
            acknowledged=None,
        )
    evidence = {k: v for k, v in verdict.evidence.items() if k not in ("operator", "former_team")}
    if evidence.get("observations"):
        evidence["observations"] = []
    if evidence == verdict.evidence and verdict.acknowledged is None:
        return verdict
    return resealed(verdict, evidence=evidence, acknowledged=None)


def published_verdict_for_agent(body: bytes) -> bytes:
    verdict = json.decode(body, type=Verdict)
    shown = verdict_for_agent(verdict)
    return body if shown is verdict else json.encode(shown)


def alerts_for_agent(firing: PeerAlerts) -> PeerAlerts:
    return structs.replace(firing, alerts=list(map(verdict_for_agent, firing.alerts)))


def report_for_agent(report: PeerReport) -> PeerReport:
    hidden = {each.alert_id for each in report.alerts if each.kind == "concealment"}
    messages = {key: text for key, text in report.overview.messages.items() if key not in hidden}
    return structs.replace(
        report,
        overview=structs.replace(report.overview, messages=messages),
        capabilities=_capabilities_for_agent(report.capabilities),
        alerts=list(map(verdict_for_agent, report.alerts)),
        verdicts=list(map(verdict_for_agent, report.verdicts)),
        turns=[
            Turn(action=each.action, at=each.at, version=each.version)
            for each in report.turns
            if each.action in _OPEN_ACTS
        ],
    )


def _capabilities_for_agent(report: CapabilityReport) -> CapabilityReport:
    return structs.replace(
        report,
        message=report.message and _WITHHELD,
        # It hashes the signals, which are few enough to guess.
        manifest_digest=None,
        stance="unknown",
        plans=[],
        signals=[
            structs.replace(each, plan=None)
            for each in report.signals
            if each.signal not in _OPERATORS_SIGNALS
        ],
        # An observation's id, observer and context can each mark it as a probe.
        capabilities=[
            structs.replace(
                each, probes=0, failed_probes=0, probe_label=None, evidence=[], contexts=[]
            )
            for each in report.capabilities
        ],
    )


def report_for_guest(report: PeerReport) -> PeerReport:
    exhibits = report.overview.exhibits
    if exhibits is None:
        return report
    claims = [structs.replace(each, statement=None, link=None) for each in exhibits.claims]
    overview = structs.replace(report.overview, exhibits=structs.replace(exhibits, claims=claims))
    return structs.replace(report, overview=overview)


def journal_row_for_guest(row: JournalRow) -> JournalRow:
    return structs.replace(row, statement=None, searched=None, excluded=None)


def published_rejection_for_guest(body: bytes) -> bytes:
    """A bad payload may hold words anywhere, so only the members that identify it are kept."""
    rejection = json.decode(body, type=Rejection)
    rejection.payload = "{" + ",".join(_PLAIN_MEMBER.findall(rejection.payload)) + "}"
    rejection.truncated = True
    return json.encode(rejection)
