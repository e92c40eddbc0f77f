"""Today's code against what each release stored and offered."""

import json
import shutil
from contextlib import closing

import pytest
import redis

import bluffwatch
from bluffwatch.client.spool import spool_folder
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.api.tokens import Authenticator
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.memory import MemoryState
from bluffwatch.workers.cluster.redis.client import connect_redis
from bluffwatch.workers.cluster.redis.layout import LEDGER_ID, keys_of
from bluffwatch.workers.cluster.redis.owner import PartitionStore
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.cluster.snapshot_file import read_snapshot
from bluffwatch.workers.embedded.database import FILE_NAME
from bluffwatch.workers.embedded.reader import Readers
from bluffwatch.workers.notify.outbox import Outbox, open_database
from tests.compat.capture import HOOK, spooling_client
from tests.compat.corrected import corrected_since
from tests.compat.interface import (
    interface,
    is_promised,
    is_sent,
    shown_names,
    wire_types,
    with_labels_apart,
)
from tests.compat.readings import (
    RELEASES,
    assert_whole,
    assert_whole_after_folding,
    everything_in,
    load,
)
from tests.services.process import wait_until
from tests.support.files import claim, run, write


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def test_the_interface_has_only_grown(release):
    then, now = json.loads((release / "interface.json").read_text()), interface()
    promised = with_labels_apart(filter(is_promised, then["offers"]))
    assert sorted(set(promised) - set(with_labels_apart(now["offers"]))) == []
    old_subjects = {fact.partition(": ")[0] for fact in then["offers"]}
    demands = set(now["demands"]) - set(then["demands"])
    assert sorted(each for each in demands if each.partition(": ")[0] in old_subjects) == []


def test_fields_on_the_wire_keep_their_types(release):
    """What programs send may take more types. What they read may take fewer."""
    then, now = json.loads((release / "types.json").read_text()), wire_types()
    changed = {
        field: (types, now[field])
        for field, types in then.items()
        if not (set(now[field]) >= set(types) if is_sent(field) else set(now[field]) <= set(types))
    }
    assert changed == {}


def test_the_package_offers_what_the_manual_shows():
    shown = [name.removeprefix("bluffwatch.") for name in shown_names()]
    assert sorted(bluffwatch.__all__) == sorted(name for name in shown if "." not in name)


@pytest.mark.parametrize("start", ["the beginning", "stored state"])
def test_the_ledger_folds_to_the_same_result(release, start):
    kept = load(release / "ledger.gz")
    corrected = corrected_since(release)
    state, verdicts = MemoryState(len(kept["records"])), []
    for number, stored in enumerate(state.stored):
        records = kept["records"][number]
        if start == "stored state":
            vars(stored).update(kept["half"][number])
            records = records[kept["cuts"][number] :]
        fold = stored.load(number, state.partitions)
        outputs = fold.apply([decode_record(record) for record in records])
        verdicts += (json.loads(data) for _, data in outputs.verdicts)
        stored.store(fold.take_changes())
    assert_whole(kept["reading"], everything_in(Fleet(state)), corrected)
    assert verdicts
    if "verdicts" not in corrected:
        published = {each["verdict_id"]: each for each in kept["verdicts"]}
        then = [published[verdict["verdict_id"]] for verdict in verdicts]
        assert_whole(then, verdicts, corrected, "verdicts")
        assert start == "stored state" or len(verdicts) == len(published)


@pytest.mark.parametrize("name", ["embedded", "killed"])
def test_the_embedded_store_opens_whole_and_takes_more(release, tmp_path, name):
    """A killed store's state is behind its ledger, and today's code folds the rest."""
    kept = load(release / f"{name}.gz")
    (tmp_path / FILE_NAME).write_bytes(kept["file"])
    with closing(Readers(tmp_path)) as readers, readers.view() as store:
        now = everything_in(Fleet(store))
    if name == "killed":
        assert_whole_after_folding(kept["reading"], now, corrected_since(release))
    else:
        assert_whole(kept["reading"], now)
    events = write(tmp_path, [claim("new", peer="steady")], "more.jsonl")
    assert run("publish", events, "--data", tmp_path).status == 0
    assert run("peers", "--json", "--data", tmp_path).peers["steady"]["claims"] == 1201


def test_a_pardon_in_format_1_leaves_a_bad_domain_untested_in_the_report(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(load(RELEASES / "0.1.0" / "embedded.gz")["file"])
    with closing(Readers(tmp_path)) as readers, readers.view() as store:
        bob, steady = (Fleet(store).peer(name).calibration for name in ("bob", "steady"))
    assert {each.label for each in bob.domains} == {"Untested since the pardon"}
    assert bob.tested_note == "0 since the pardon; first accused before the upgrade"
    assert (steady.evidence[0].tested, steady.evidence[-1].tested) == (0, 1200)


def test_redis_opens_whole(release, cluster):
    kept = load(release / "redis.gz")
    with redis.Redis.from_url(cluster.settings.redis) as client:
        for name, value in kept["keys"].items():
            if name.endswith(":index"):
                client.zadd(cluster.settings.prefix + name, dict.fromkeys(value, 0))
            elif isinstance(value, list):
                client.hset(cluster.settings.prefix + name, mapping=dict(value))
            else:
                client.set(cluster.settings.prefix + name, value)
    with closing(RedisState(cluster.settings)) as state:
        if release.name == "0.1.0":
            with pytest.raises(Unavailable, match="until a worker upgrades it"):
                state.header(0)
            migrate_redis(cluster.settings, state.partitions)
        assert_whole(kept["reading"], everything_in(Fleet(state)))


def migrate_redis(settings, partitions):
    with connect_redis(settings) as client:
        for number in range(partitions):
            store = PartitionStore(settings, client, number)
            ledger_id = client.hget(keys_of(settings, number).state, LEDGER_ID).decode()
            header = store.claim(ledger_id, 0, 0)[1]
            assert list(store.migrate(Fold(number, partitions, header, store.source)))
            store.mark(is_old=False)


def test_a_snapshot_opens_whole(release):
    copies = list(read_snapshot(release / "state.snapshot"))
    state = MemoryState(len(copies))
    for stored, copy in zip(state.stored, copies, strict=True):
        stored.header, stored.peers, stored.cells = copy.header, copy.peers, copy.cells
        stored.store(stored.load(copy.partition, len(copies)).take_changes())
    assert_whole(load(release / "redis.gz")["reading"], everything_in(Fleet(state)))


def test_a_token_still_names_its_owner(release, tmp_path):
    kept = load(release / "tokens.gz")
    (tmp_path / "tokens.json").write_bytes(kept["file"])
    caller = Authenticator(tmp_path / "tokens.json").identify(f"Bearer {kept['secret']}")
    assert (caller.role, caller.subject_id) == ("agent", "ann")
    if release.name != "0.1.0":
        caller = Authenticator(tmp_path / "tokens.json").identify(f"Bearer {kept['teams_secret']}")
        assert (caller.role, caller.teams) == ("reader", ("search",))


@pytest.mark.parametrize("kept", sorted(RELEASES.glob("*/spool.gz")), ids=lambda p: p.parent.name)
def test_a_client_takes_over_the_spool(kept, tmp_path):
    folder = spool_folder(tmp_path)
    folder.mkdir(0o700)
    for name, content in load(kept).items():
        (folder / name).write_bytes(content)
    client = spooling_client(tmp_path)
    try:
        wait_until(lambda: client.stats.waiting == 2, "the spooled claims to be queued")
    finally:
        client.close(0)


def test_the_notifier_keeps_its_queue(release, tmp_path):
    kept = load(release / "notifier.gz")
    (tmp_path / "state").write_bytes(kept["file"])
    with open_database(tmp_path / "state") as db:
        outbox, delivered = Outbox(db, HOOK), []
        while queued := outbox.next():
            delivered.append(queued.verdict)
            outbox.delivered(queued)
        assert (sorted(delivered), outbox.cursor) == (sorted(kept["queued"]), "a cursor")


def test_a_subscriber_keeps_its_position(release, tmp_path):
    path = shutil.copy(release / "position.json", tmp_path)
    kept = json.loads((release / "position.json").read_text())
    with bluffwatch.Subscriber("http://127.0.0.1:9", position_file=path) as subscriber:
        assert len(subscriber.firing) == len(kept["firing"]) == 2
        assert subscriber.poll(0).verdict_id == kept["pending"][0]["verdict_id"]
