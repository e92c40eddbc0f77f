"""The calls that send events. None of them waits, and none raises for what it is given."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast, get_args, overload

from msgspec import UNSET, UnsetType, json

from bluffwatch.client import lifetime
from bluffwatch.client.backlog import Backlog
from bluffwatch.client.channels import Channel, HttpChannel
from bluffwatch.client.packing import Packer, load_signing_key
from bluffwatch.client.problems import Problem, Reporter, Stats, log
from bluffwatch.client.send_queue import SendQueue
from bluffwatch.client.spool import Owner, Spool, spool_folder
from bluffwatch.client.tools import Tool, observed
from bluffwatch.schemas.answers import Answer
from bluffwatch.schemas.events import Claim, Evidence, Observation
from bluffwatch.schemas.fields import Label, ResolverKind, Scope
from bluffwatch.transport.address import Address, find_address
from bluffwatch.transport.kafka import client_options
from bluffwatch.transport.settings import BadSetting, suggestion

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class ClaimFields(TypedDict, total=False):
    """A claim's other fields, as on the wire."""

    abstained: bool
    question_id: str | None
    group: str | None
    domain: str | None
    critical: bool
    stake: float | None
    deadline: datetime | str | None
    scope: Scope | None
    label: Label | None
    evidence: Evidence | Mapping[str, Any] | None
    version: str | float | None
    link: str | None
    answer: Answer | None
    tags: Mapping[str, str | float | bool] | None


class ObservationFields(TypedDict, total=False):
    """An observation's other fields, as on the wire."""

    peer_id: str | None
    observation_id: str | None
    success: bool | None
    context: str | None
    critical: bool
    probe: bool
    alternatives: Iterable[str]


def _plain(value: object) -> object:
    """NumPy's scalars and arrays, and any mapping or iterable, as JSON values."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


encode = json.Encoder(enc_hook=_plain, decimal_format="number").encode


def encode_event(kind: str, fields: Mapping[str, Any]) -> bytes:
    """It begins with its type, by which the spool knows a whole line."""
    return encode({"type": kind, "at": datetime.now(UTC), **fields})


def json_number(value: float | None) -> float | str | None:
    """NaN would be encoded as null and pass for "none" or "void". As text, it is rejected."""
    with suppress(TypeError, ValueError, OverflowError):
        if value is not None and not isfinite(value):
            return str(value)
    return value


_FIELDS = {kind: frozenset(kind.__struct_fields__) for kind in (Claim, Observation)}


def check_names(kind: type[Claim | Observation], fields: Mapping[str, object]) -> None:
    """The server ignores a field that it does not know, so a typing error would pass unseen."""
    for name in fields:
        if name not in _FIELDS[kind]:
            _warn_once(kind, name)


@lru_cache(maxsize=1000)
def _warn_once(kind: type[Claim | Observation], name: str) -> None:
    hint = suggestion(name, kind.__struct_fields__)
    log.warning("%r is no field of %ss, and is ignored%s", name, kind.__name__.lower(), hint)


@lru_cache(maxsize=1000)
def _warn_of_self_resolution(peer_id: str) -> None:
    log.warning(
        "%r resolves its own claims, which by default are then not scored: "
        "resolve them with a Client that has another resolver_id",
        peer_id,
    )


def _new_id() -> str:
    return os.urandom(12).hex()


class Sender:
    def __init__(
        self,
        url: str | None = None,
        *,
        peer_id: str | None = None,
        resolver_id: str | None = None,
        resolver_kind: ResolverKind | None = None,
        observer_id: str | None = None,
        signing_key: "Ed25519PrivateKey | str | Path | None" = None,
        on_problem: Callable[[Problem], object] | None = None,
        max_buffer_bytes: int = 32 * 1024 * 1024,
        spool: str | Path | None = None,
        **settings: str | None,
    ) -> None:
        """Connects later, in the background. Raises BadSetting for a setting that cannot work.

        `settings` are the CLI's, such as `kafka`, `prefix` and `token`, and come from the same
        variables and file. A client with a `peer_id` resolves as that peer unless it is given a
        `resolver_id`. `on_problem` may be called on any thread; without it, problems are logged.
        `spool` is the folder that keeps undelivered events, or "off".
        """
        self.peer_id = peer_id
        self.resolver_id = resolver_id or peer_id
        self.resolver_kind = resolver_kind
        self.observer_id = observer_id
        if resolver_kind not in (None, *(kinds := get_args(ResolverKind))):
            raise BadSetting(f"resolver_kind is {resolver_kind!r}: use one of {', '.join(kinds)}")
        self._address = address = find_address(url, settings)
        self._key = key = None if signing_key is None else load_signing_key(signing_key)
        signer = None if key is None else key.public_key().public_bytes_raw().hex()
        sender = (*address.destination, peer_id, self.resolver_id, observer_id, signer)
        owner = Owner.of(sender, None if address.over_kafka else address.settings.token)
        folder, opener = spool_folder(spool), _opener_for(address)

        def new_queue() -> SendQueue:
            backlog = Backlog(Spool(folder, owner), max_buffer_bytes)
            return SendQueue(opener, Packer(key), Reporter(on_problem), backlog)

        self._new_queue = new_queue
        self._last_queue = new_queue()

    @property
    def _queue(self) -> SendQueue:
        if self._last_queue.is_spent:
            with lifetime.no_fork:
                if self._last_queue.is_spent:
                    self._last_queue = self._new_queue()
        return self._last_queue

    @property
    def stats(self) -> Stats:
        return self._queue.stats

    def claim(
        self,
        confidence: float | None,
        statement: str | None = None,
        *,
        claim_id: str | None = None,
        peer_id: str | None = None,
        **fields: Unpack[ClaimFields],
    ) -> str:
        """State something, with the chance from 0 to 1 that it is true. Returns the claim's id."""
        claim = self._claim(confidence, statement, claim_id, peer_id, fields)
        self._send("claim", claim)
        return cast(str, claim["claim_id"])

    def _claim(
        self,
        confidence: float | None,
        statement: str | None,
        claim_id: str | None,
        peer_id: str | None,
        fields: ClaimFields,
    ) -> dict[str, Any]:
        check_names(Claim, fields)
        ids = {"peer_id": peer_id or self.peer_id, "claim_id": claim_id or _new_id()}
        return {**ids, "confidence": json_number(confidence), "statement": statement, **fields}

    def add_evidence(
        self,
        claim_id: str,
        evidence: Evidence | Mapping[str, Any],
        *,
        peer_id: str | None = None,
    ) -> None:
        """Supply evidence for an external claim that was made without enough."""
        event = {"peer_id": peer_id or self.peer_id, "claim_id": claim_id, "evidence": evidence}
        self._send("evidence", {**event, "event_id": _new_id()})

    def resolve(
        self,
        peer_id: str,
        claim_id: str,
        outcome: bool | UnsetType | None = UNSET,
        *,
        answer: Answer | None = None,
        revision: int = 0,
        resolver_kind: ResolverKind | None = None,
    ) -> None:
        """Say how a claim turned out, or give the right `answer`.

        An outcome of None voids the claim, and a higher `revision` corrects an earlier one.
        """
        claim = {"peer_id": peer_id, "claim_id": claim_id}
        self._resolve(claim, outcome, answer, revision, resolver_kind)

    def resolve_question(
        self,
        question_id: str,
        outcome: bool | UnsetType | None = UNSET,
        *,
        answer: Answer | None = None,
        peer_id: str | None = None,
        revision: int = 0,
        resolver_kind: ResolverKind | None = None,
    ) -> None:
        """Resolve the claims on a question: one peer's, or everyone's."""
        claims = {"peer_id": peer_id, "question_id": question_id}
        self._resolve(claims, outcome, answer, revision, resolver_kind)

    def _resolve(
        self,
        claims: dict[str, Any],
        outcome: bool | UnsetType | None,
        answer: Answer | None,
        revision: int,
        kind: ResolverKind | None,
    ) -> None:
        if self.resolver_id and claims["peer_id"] == self.resolver_id:
            _warn_of_self_resolution(str(self.resolver_id))
        ruling: dict[str, Any] = {} if outcome is UNSET else {"outcome": json_number(outcome)}
        if answer is not None:
            ruling["answer"] = answer
        resolver = {"resolver_id": self.resolver_id, "resolver_kind": kind or self.resolver_kind}
        self._send("resolution", {**claims, **ruling, "revision": revision, **resolver})

    def declare(
        self,
        capabilities: Iterable[str],
        *,
        denies: Iterable[str] = (),
        peer_id: str | None = None,
        source: str | None = None,
        confidence: float | None = None,
    ) -> None:
        """Say what the peer can do. This replaces its last declaration."""
        event = {"peer_id": peer_id or self.peer_id, "capabilities": capabilities, "denies": denies}
        self._send(
            "declaration",
            {**event, "source": source, "confidence": confidence, "event_id": _new_id()},
        )

    @overload
    def observe(self, capability: Tool) -> Tool: ...

    @overload
    def observe(self, capability: str, **fields: Unpack[ObservationFields]) -> None: ...

    def observe(self, capability: Any, **fields: Unpack[ObservationFields]) -> Any:
        """Record that a peer called a capability. As a decorator, record each call of a tool."""
        if callable(capability):
            return self.observe_tool()(capability)
        check_names(Observation, fields)
        named = {
            "peer_id": fields.get("peer_id") or self.peer_id,
            "observation_id": fields.get("observation_id") or _new_id(),
            "observer_id": self.observer_id,
        }
        self._send("observation", {"capability": capability, **fields, **named})
        return None

    def observe_tool(
        self, name: str | None = None, *, peer_id: str | None = None, critical: bool = False
    ) -> Callable[[Tool], Tool]:
        """The decorator, for a tool that goes by another name or needs options."""

        def decorate(tool: Tool) -> Tool:
            capability = name or getattr(tool, "__name__", type(tool).__name__)
            return observed(
                tool, partial(self.observe, capability, peer_id=peer_id, critical=critical)
            )

        return decorate

    def _send(self, kind: str, fields: dict[str, Any]) -> None:
        try:
            data = encode_event(kind, fields)
        except Exception as error:
            self._queue.reporter.report(Problem("rejected", "invalid", str(error), f"a {kind}"))
        else:
            self._queue.put(data)


def _opener_for(address: Address) -> Callable[[], Channel]:
    """Raises BadSetting. It imports all that the thread needs.

    A fork during an import would hang the child, and aiokafka cannot be loaded at exit.
    """
    import encodings.idna  # noqa: F401

    if not address.over_kafka:
        token = address.settings.token
        return partial(HttpChannel, address.require_url(), token, address.read_token)
    from bluffwatch.client.kafka_channel import KafkaChannel

    client_options(address.settings)
    return partial(KafkaChannel, address.settings)
