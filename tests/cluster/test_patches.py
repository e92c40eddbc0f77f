"""The private names of aiokafka and Faust: that they still exist, and that one module has them."""

import ast
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest

from bluffwatch.workers.cluster.kafka import consumer, patches
from tests.services.shared import ROOT

PATCHES = ROOT / "workers/cluster/kafka/patches.py"
DRIVER = "faust.transport.drivers.aiokafka"
PRIVATE = {
    "faust:App": "_stop_consumer _wait_for_table_recovery_completed",
    f"{DRIVER}:Consumer": "_new_consumer_thread _thread",
    f"{DRIVER}:AIOKafkaConsumerThread": "_consumer _rebalance_listener",
    "aiokafka:AIOKafkaConsumer": "_client _coordinator _fetcher _subscription",
    "aiokafka:AIOKafkaProducer": "_sender",
    "aiokafka.admin:AIOKafkaAdminClient": "_client",
    "aiokafka.consumer.subscription_state:SubscriptionState": "_fetch_count",
    "aiokafka.consumer.fetcher:Fetcher": (
        "_get_actions_per_node _in_flight _notify _pending_tasks _prefetch_backoff _records "
        "_wait_consume_future"
    ),
    "aiokafka.consumer.fetcher:PartitionRecords": (
        "_consumer_record _records _records_iterator _unpack_records _value_deserializer"
    ),
    "aiokafka.record.default_records:_DefaultRecordBatchPy": "_buffer _maybe_uncompress",
}
NAMES = {name for names in PRIVATE.values() for name in names.split()}
# The attributes of patches.py's own classes.
OURS = {"_advance", "_batch", "_batches", "_data", "_decoder", "_how", "_plan", "_plan_if_wanted"}
OURS |= {"_start", "_topics", "_unpacker", "_wanted"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_members(tree):
    """The private attributes that the code uses, and the private methods that it defines."""
    nodes = list(ast.walk(tree))
    methods = (each for node in nodes if isinstance(node, ast.ClassDef) for each in node.body)
    names = {getattr(each, "name", "") for each in methods}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return set(filter(is_private, names))


def borrowed_names(source):
    """The private names in a module that belong, or may belong, to aiokafka or Faust."""
    uses_libraries = re.search(r"aiokafka|faust|cluster\.kafka", source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and re.match("aiokafka|faust", node.module or ""):
            yield from filter(is_private, (each.name for each in node.names))
        elif isinstance(node, ast.ClassDef):
            if re.search(r"driver\.|faust\.|AIOKafka", " ".join(map(ast.unparse, node.bases))):
                yield from private_members(node)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            is_foreign = is_private(node.attr) and node.attr not in ("_replace", "_asdict")
            if is_foreign and (uses_libraries or node.attr in NAMES):
                yield node.attr


@pytest.mark.parametrize(
    ("owner", "name"), [(owner, name) for owner, names in PRIVATE.items() for name in names.split()]
)
def test_the_library_still_uses_the_private_name(owner, name):
    classes = pkgutil.resolve_name(owner).__mro__
    ours = (each for each in classes if each.__module__.startswith(("aiokafka", "faust")))
    is_used = any(re.search(rf"self\.{name}\b", inspect.getsource(each)) for each in ours)

    assert is_used, f"{owner} no longer uses {name}: update {PATCHES.name}"


def test_that_list_has_every_private_name_in_the_patches():
    assert private_members(ast.parse(PATCHES.read_text())) - OURS == NAMES


@pytest.mark.parametrize(
    "ours",
    [
        consumer._Thread,
        consumer._Consumer,
        consumer._App,
        consumer._App.BootStrategy,
    ],
)
def test_all_that_we_override_in_faust_is_still_there(ours):
    *mixins, theirs = ours.__bases__
    overrides = {name for each in (ours, *mixins) for name in vars(each)}
    for name in overrides - {"adopt"}:
        if inspect.isfunction(method := getattr(ours, name, None)):
            assert hasattr(theirs, name), f"{theirs.__name__} no longer has {name}"
            is_async = inspect.iscoroutinefunction(method)
            assert inspect.iscoroutinefunction(getattr(theirs, name)) == is_async, name


def test_no_other_module_of_the_workers_uses_one():
    modules = [path for path in (ROOT / "workers").rglob("*.py") if path != PATCHES]
    found = {(path.name, name) for path in modules for name in borrowed_names(path.read_text())}

    assert len(modules) > 50
    assert found == set()
    assert {"_DefaultRecordBatchPy", "_fetch_count"} <= set(borrowed_names(PATCHES.read_text()))


def test_the_patches_do_not_load_faust():
    code = f"import sys, {patches.__name__}; print('faust' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
