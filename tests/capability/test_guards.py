import json
from pathlib import Path

import pytest

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.capability.concealment import check_concealment
from bluffwatch.streams.capability.reconciliation import reconcile

GUARDS = [
    (reconcile, "reconciliation", 136, ("verdict", "reconciled_value", "directive")),
    (check_concealment, "concealment", 64, ("verdict", "directive")),
]


@pytest.mark.parametrize(("guard", "name", "count", "answers"), GUARDS)
def test_a_guard_gives_every_answer_in_its_vectors(guard, name, count, answers):
    lines = (Path(__file__).parents[1] / "vectors" / f"{name}.jsonl").read_text().splitlines()
    digests = set()
    for line in lines:
        inputs = json.loads(line)
        expected = [inputs.pop(answer) for answer in answers]
        manifest = guard(**inputs | {"policy": Policy(**inputs["policy"])})
        assert [getattr(manifest, answer) for answer in answers] == expected, line
        digests.add(manifest.digest)
    assert len(digests) == len(lines) == count


def test_the_order_of_names_does_not_change_a_digest():
    rest = {"verified_full_disclosure": False, "has_contingency_plans": False, "policy": Policy()}
    one = check_concealment(declared=["a", "b"], used=["c", "a"], signals=[], **rest)
    other = check_concealment(declared=["b", "a"], used=["a", "c", "c"], signals=[], **rest)
    assert one == other
    assert one.undeclared == ["c"]
