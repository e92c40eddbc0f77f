"""What a ledger partition knows apart from its peers."""

from msgspec import DecodeError, Struct, field, msgpack

from bluffwatch.schemas.events import VoidWindow
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.errors import DamagedState, LedgerError
from bluffwatch.streams.base.paged_list import PagedList
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.fold.acts import Act
from bluffwatch.streams.intake.keys import KeyCount, Keyring
from bluffwatch.streams.traces.join import TraceJoin

# The layout of the header, the peers and the cells.
STATE_FORMAT = 2
# Raised by a release that would fold old entries differently.
EPOCH = 2


class Sweep(Struct, kw_only=True, omit_defaults=True):
    """An event that concerns many peers, on its way to them: see `Roster.begin_sweep`."""

    time: int
    # The policy from then on.
    policy: Policy
    policy_version: str
    # For a change of policy.
    old_policy: Policy | None = None
    # For the end of a backfill, with the time at which that was last heard from.
    backfill_id: str | None = None
    appended: int = 0
    # For outcomes that are to be voided.
    window: VoidWindow | None = None
    # Its place among the partition's sweeps, and the partition's clock when it began.
    number: int = 0
    clock: int = 0
    # It has been to every peer whose id is less.
    reached: str = ""
    # The control event that began it.
    cause: Act | None = None


class Header(Struct, kw_only=True):
    format: int
    epoch: int
    partition: int
    partitions: int
    # By "topic/partition/topic id": the offset and index of the last entry folded.
    positions: dict[str, tuple[int, int]] = {}
    # By "topic/partition": the append time that it has been read through.
    watermarks: dict[str, int] = {}
    # The least watermark, once every input has given one. It never falls.
    clock: int = BEFORE_ALL
    # The latest append time of any entry.
    latest: int = BEFORE_ALL
    entries: int = 0
    policy: Policy = field(default_factory=Policy)
    # When the policy was set, if ever.
    policy_time: int | None = None
    keys: KeyCount = field(default_factory=KeyCount)
    # Questions resolved for every peer, oldest first.
    fleet_rulings: PagedList = field(default_factory=PagedList)
    # Ids of recent policy and key events.
    control_ids: list[str] = []
    # Backfills under way, and when each was last heard from.
    backfills: dict[str, int] = {}
    # Whether a short timer is still to fire, such as a use waiting for its declaration.
    grace_pending: bool = False
    # The peers that count against `max_peers`, and the sums of all peers' listings.
    active: int = 0
    counts: dict[str, int] = {}
    # How many sweeps have begun, and those that have not yet reached every peer.
    swept: int = 0
    sweeps: list[Sweep] = []
    # Forgotten peers that still have cells, in order.
    erasing: dict[str, None] = {}
    traces: TraceJoin = field(default_factory=TraceJoin)
    # The secret from which claims are drawn for review.
    draw_key: str | None = None
    # While state of format 1 is being migrated: the id of the last peer that is done.
    migrated_to: str | None = None
    old_keyrings: dict[str, Keyring] = field(default_factory=dict, name="keyrings")

    @property
    def needs_migration(self) -> bool:
        return self.format < STATE_FORMAT or self.migrated_to is not None

    def topic_ids(self, topic: str) -> set[str]:
        """The ids that this input topic has had."""
        sources = (source.split("/", 2) for source in self.positions)
        return {topic_id for name, _, topic_id in sources if name == topic}


class _Versions(Struct):
    format: int
    epoch: int


def decode_header(data: bytes) -> Header:
    """Raises LedgerError if the state is damaged or comes from a newer release."""
    try:
        versions = msgpack.decode(data, type=_Versions)
        if versions.format > STATE_FORMAT or versions.epoch > EPOCH:
            raise LedgerError(
                f"the stored state has format {versions.format} and epoch {versions.epoch}, and "
                f"this release has format {STATE_FORMAT} and epoch {EPOCH}: upgrade"
            )
        return msgpack.decode(data, type=Header)
    except (DecodeError, UnicodeDecodeError) as error:
        raise DamagedState(f"the stored header is damaged: {error}") from None
