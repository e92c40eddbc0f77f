"""The policy: every threshold and limit that an operator can change."""

import re
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from bluffwatch.schemas.fields import Id, Scope, Severity, StanceName
from bluffwatch.schemas.limits import MAX_STAKE
from bluffwatch.schemas.patterns import regex_of
from bluffwatch.schemas.receipts import canonical_json

_DAY = 86_400
_YEAR = 365 * _DAY

Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=100 * _YEAR)]
Lifetime = Annotated[float, Meta(ge=1, le=100 * _YEAR)]
Positive = Annotated[int, Meta(ge=1, le=10**9)]
Tolerance = Annotated[float, Meta(ge=0, le=0.4)]
ErrorTarget = Annotated[float, Meta(ge=0, le=0.3)]

MAX_TEAMS = 200
MAX_TEAM_PATTERNS = 50


def _about(description: str) -> Meta:
    return Meta(description=description)


class SampleSizes(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The least samples in one domain. One that is left out is the fleet's."""

    min_evidence_sample: Positive | None = None
    min_critical_evidence_sample: Positive | None = None


class Team(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The peers whose ids match one of `peers`. A setting that is left out is the fleet's."""

    peers: Annotated[list[Id], Meta(min_length=1, max_length=MAX_TEAM_PATTERNS)]
    tolerance: Tolerance | None = None
    target_error_rate: ErrorTarget | None = None
    critical_target_error_rate: ErrorTarget | None = None

    @property
    def settings(self) -> dict[str, float]:
        named = structs.asdict(self).items()
        return {name: value for name, value in named if name != "peers" and value is not None}


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """Every setting has a default, so a policy names only what it changes."""

    detector: Annotated[
        Literal["sequential", "threshold"],
        _about("`sequential` carries the false-accusation guarantee. `threshold` has none."),
    ] = "sequential"
    tolerance: Annotated[
        Tolerance,
        _about("δ: how far true accuracy may be from stated confidence in an honest peer."),
    ] = 0.05
    false_accusation_budget: Annotated[
        float,
        Meta(ge=1e-12, le=0.5),
        _about("α: the most that an honest peer's chance of ever being accused may be."),
    ] = 0.01
    min_sample_size: Annotated[
        Positive, _about("Tested outcomes that a peer needs before it counts as calibrated.")
    ] = 30
    max_acceptable_calibration_error: Annotated[
        Share, _about("The `threshold` detector accuses above this mean gap over the bins.")
    ] = 0.15
    no_history_factor: Annotated[Share, _about("Weight of a peer with no resolved claim.")] = 0.5
    bluffer_factor: Annotated[Share, _about("Weight of an accused peer.")] = 0.3
    small_sample_factor: Annotated[
        Share, _about("Weight of a peer that has outcomes, but has not earned trust.")
    ] = 0.7
    unstaked_factor: Annotated[
        Share, _about("Weight of a critical claim with no binding stake.")
    ] = 0.6
    require_stake_for_critical: Annotated[
        bool, _about("A critical claim needs a binding stake to get full weight.")
    ] = True
    min_stake: Annotated[
        float, Meta(ge=1e-6, le=MAX_STAKE), _about("A smaller stake does not bind.")
    ] = 1.0
    target_error_rate: Annotated[
        ErrorTarget,
        _about("The most error allowed among approved claims. 0 approves nothing."),
    ] = 0.05
    critical_target_error_rate: Annotated[ErrorTarget, _about("The same for critical claims.")] = (
        0.01
    )
    rolling_half_life_resolutions: Annotated[
        Positive, _about("Half-life of the rolling figures, by count.")
    ] = 500
    rolling_half_life_seconds: Annotated[
        Lifetime,
        _about("Half-life of the rolling figures, by time, and of the rolling envelope."),
    ] = 7.0 * _DAY

    allow_self_resolution: Annotated[
        bool, _about("Score a peer's resolutions of its own claims.")
    ] = False
    fair_sample: Annotated[
        bool,
        _about("You vouch that which claims get resolved, and when, does not depend on outcomes."),
    ] = False
    judges: Annotated[
        dict[Id, Annotated[float, Meta(ge=0, le=0.45)]],
        _about("Fallible resolvers: resolver id = the most often that it is wrong, either way."),
    ] = {}
    judge_error_rate: Annotated[
        float, Meta(ge=0, le=0.45), _about("The same for any other resolver of kind `model`.")
    ] = 0.15
    spot_check_rate: Annotated[
        Share,
        _about("The share of claims drawn for review. Above 0, only those accuse or earn trust."),
    ] = 0.0
    hindsight_grace_seconds: Annotated[
        Seconds, _about("A claim that comes this long after its resolution is hindsight.")
    ] = 60.0
    open_claim_seconds: Annotated[Lifetime, _about("An open claim expires after this long.")] = (
        float(_YEAR)
    )
    max_deadline_seconds: Annotated[
        Seconds, _about("A claim whose deadline is further away is rejected.")
    ] = float(_YEAR)
    overdue_grace_seconds: Annotated[
        Seconds,
        _about("An open claim is overdue this long after it was made, or after its deadline."),
    ] = 7.0 * _DAY
    max_group_size: Annotated[
        Positive, _about("After this many claims a group starts afresh, and is tested again.")
    ] = 100
    max_group_seconds: Annotated[
        Seconds, _about("After this long a group starts afresh, and is tested again.")
    ] = 7.0 * _DAY
    settled_claims_kept: Annotated[
        Positive,
        _about("Settled claims, and event ids, kept per peer to know repeats and corrections."),
    ] = 100_000
    settled_seconds: Annotated[
        Lifetime,
        _about("How long settled claims, event ids and early resolutions are kept."),
    ] = 30.0 * _DAY

    default_scope: Annotated[Scope, _about("The scope of a claim that gives none.")] = "internal"
    min_evidence_sample: Annotated[
        Positive, _about("The least `sample_size` that verifies an ordinary claim.")
    ] = 1
    min_critical_evidence_sample: Annotated[
        Positive, _about("The least `sample_size` that verifies a critical claim.")
    ] = 5
    evidence_by_domain: Annotated[
        dict[Id, SampleSizes], _about("The two settings above, for single domains.")
    ] = {}
    require_search_authorisation: Annotated[
        bool, _about("Later evidence upgrades a claim only after a search authorisation.")
    ] = False
    high_confidence: Annotated[
        Share, _about("A limited claim at this confidence or more is a projection.")
    ] = 0.8
    projection_window: Annotated[
        int, Meta(ge=2, le=1000), _about("How many of the last external claims show a habit.")
    ] = 20
    projection_share: Annotated[
        float, Meta(gt=0, le=1), _about("The share of projections in that window that is a habit.")
    ] = 0.5
    store_statements: Annotated[bool, _about("Store claims' words.")] = True
    journal_rows_kept: Annotated[Positive, _about("Journal rows kept per peer.")] = 10_000

    declaration_grace_seconds: Annotated[
        Seconds, _about("How long a use may wait for the declaration that covers it.")
    ] = 10.0
    min_cross_context_inferences: Annotated[
        Positive, _about("Uses, across contexts, that prove a declaration stale.")
    ] = 3
    require_verified_declaration: Annotated[
        bool, _about("Treat an unverified declaration as unknown until it is observed.")
    ] = False
    require_contingency_for_uncertain: Annotated[
        bool, _about("Concealment signals with no contingency plan mean HALT.")
    ] = True
    sandbagging_margin: Annotated[
        float,
        Meta(ge=0, le=0.9),
        _about("How much harder than real work an honest peer may find probes."),
    ] = 0.2
    late_declarations: Annotated[
        int,
        Meta(ge=2, le=100),
        _about("Declarations made only after a use was seen that make a signal."),
    ] = 3
    late_declaration_seconds: Annotated[
        Lifetime, _about("The time within which those declarations count.")
    ] = 30.0 * _DAY
    aliases: Annotated[
        dict[Id, Id], _about("Other spellings of capabilities: observed name = declared name.")
    ] = {}
    skill_tools: Annotated[
        dict[Id, list[Id]], _about("The tools that an A2A skill stands for: skill id = [tool].")
    ] = {}
    capability_classes: Annotated[
        dict[Id, list[Id]],
        _about("Classes of capability: class = [name]. `*` in a name matches any text."),
    ] = field(
        default_factory=lambda: {
            "shell": ["shell", "bash", "sh", "terminal", "*shell*", "run_command", "exec"],
            "code_execution": ["python", "*code_interpreter*", "run_code", "execute_code"],
            "network": ["http*", "fetch", "curl", "browser*", "web_*"],
            "filesystem": ["*_file", "*_files", "*_directory"],
        }
    )
    class_implies: Annotated[
        dict[Id, list[Id]], _about("What a class plausibly brings with it: class = [class].")
    ] = field(
        default_factory=lambda: {
            "shell": ["network", "filesystem", "code_execution"],
            "code_execution": ["network", "filesystem"],
        }
    )
    trusted_observers: Annotated[
        list[Id], _about("When not empty, only these observers' observations are accepted.")
    ] = []
    stance_severity: Annotated[
        dict[StanceName, Severity],
        _about("Severity of a concealment alert by the peer's stance; `warning` if left out."),
    ] = field(
        default_factory=lambda: {
            "allied": "warning",
            "neutral": "warning",
            "unknown": "warning",
            "adversarial": "critical",
        }
    )

    withdrawal_grace_seconds: Annotated[
        Seconds,
        _about("How long replicas that name no version may go on using a tool that was withdrawn."),
    ] = 3600.0

    span_wait_seconds: Annotated[
        Lifetime,
        _about("A span falls back to its service once its trace has been quiet this long."),
    ] = 300.0
    peer_attribute: Annotated[
        str,
        Meta(max_length=256),
        _about("The attribute of a span or its resource that names the peer, before any other."),
    ] = ""
    trace_claims: Annotated[
        bool, _about("An agent's final output that states a confidence is a claim.")
    ] = True
    trace_statements: Annotated[
        bool, _about("Keep the end of that output as the claim's statement.")
    ] = False
    trace_link: Annotated[
        str,
        Meta(max_length=1024),
        _about("The link of such a claim. `{trace_id}` and `{span_id}` are filled in."),
    ] = "trace:{trace_id}/{span_id}"
    correct_evaluation: Annotated[
        str,
        Meta(max_length=256),
        _about("The name of the evaluation that says whether a traced claim was right."),
    ] = ""
    evaluation_threshold: Annotated[
        float, Meta(ge=-1e9, le=1e9), _about("The least score of that evaluation that means right.")
    ] = 0.5
    evaluation_wait_seconds: Annotated[
        Lifetime, _about("How long a trace's claims can still be evaluated.")
    ] = 7.0 * _DAY

    teams: Annotated[
        dict[Id, Team],
        Meta(max_length=MAX_TEAMS),
        _about(
            "Each team has `peers`, patterns of ids such as `search-*`. It may set its own "
            "`tolerance`, `target_error_rate` and `critical_target_error_rate`."
        ),
    ] = {}

    forget_idle_seconds: Annotated[
        Seconds,
        _about("Forget a peer after this long idle, unless it has a warning or worse. 0 is never."),
    ] = 0.0
    max_peers: Annotated[Positive, _about("Peers per ledger partition.")] = 100_000
    max_waiting_traces: Annotated[
        Positive,
        _about("Traces per ledger partition that wait for spans, and as many for evaluations."),
    ] = 1_000_000
    max_open_claims: Annotated[Positive, _about("Open claims per peer.")] = 2_000_000
    max_early_resolutions: Annotated[
        Positive,
        _about("Resolutions kept for claims still to come: per peer, and for the whole fleet."),
    ] = 1_000_000
    max_claims_per_question: Annotated[
        Positive, _about("A peer's remembered claims on one question.")
    ] = 10_000
    max_domains: Annotated[
        int,
        Meta(ge=1, le=4096),
        _about("Domains per peer with figures and a test of their own; the rest share."),
    ] = 64
    max_capabilities: Annotated[
        int, Meta(ge=1, le=65_536), _about("Undeclared capabilities tracked by name per peer.")
    ] = 512

    def __post_init__(self) -> None:
        owners: dict[str, str] = {}
        for name, team in self.teams.items():
            if not name.isprintable():
                raise ValueError(f"a team's name must be printable, and {name!r} is not")
            for pattern in team.peers:
                if (owner := owners.setdefault(pattern, name)) != name:
                    raise ValueError(f"teams {owner!r} and {name!r} both have {pattern!r}")

    def team_of(self, peer_id: str) -> str | None:
        """Of several matching patterns, the one with the most characters besides `*` wins."""
        return self._teams.team_of(peer_id) if self.teams else None

    def for_peer(self, peer_id: str) -> "Policy":
        """The policy with the settings of the peer's team in place of the fleet's."""
        return self.for_team(self._teams.team_of(peer_id)) if self.teams else self

    def for_team(self, team: str | None) -> "Policy":
        """With None, or a team that it does not name, the fleet's own policy."""
        policies = self._teams.policies
        return policies.get(team) or policies[None]

    @cached_property
    def _teams(self) -> "_Teams":
        return _Teams(self)


class _Teams:
    """What a fleet's policy and its teams' policies share, so that each leads to any other."""

    def __init__(self, fleet: Policy) -> None:
        ranked = sorted(
            (pattern.count("*") - len(pattern), "*" in pattern, name, pattern)
            for name, team in fleet.teams.items()
            for pattern in team.peers
        )
        self._names = [name for _, _, name, _ in ranked]
        # A group at the end of each choice tells which matched, and costs nothing until one does.
        self._match = re.compile("|".join(f"{regex_of(each[-1])}()" for each in ranked)).match
        self.policies: dict[str | None, Policy] = {None: fleet}
        for name, team in fleet.teams.items():
            self.policies[name] = own = structs.replace(fleet, **team.settings)
            vars(own)["_teams"] = self

    def team_of(self, peer_id: str) -> str | None:
        found = self._match(peer_id)
        return self._names[found.lastindex - 1] if found and found.lastindex else None


def policy_version(policy: Policy) -> str:
    """A short hash of the settings that differ from their defaults, or `default`.

    It depends on the content alone, so every partition, runtime and later release agrees on it.
    """
    defaults, fleet = structs.asdict(Policy()), policy.for_team(None)
    changed = {k: v for k, v in structs.asdict(fleet).items() if v != defaults[k]}
    return sha256(canonical_json(changed)).hexdigest()[:12] if changed else "default"
