import json

import jsonschema
import pytest

from bluffwatch.schemas.documents import documents
from bluffwatch.schemas.outputs import AssessmentBody
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.schemas.receipts import is_intact
from tests.support.data import ROOT
from tests.support.timeline import Timeline

GENERATED = ROOT / "schemas" / "generated"


def test_generated_documents_are_current():
    on_disk = {path.stem: json.loads(path.read_text()) for path in GENERATED.glob("*.json")}
    fresh = json.loads(json.dumps(documents()))
    assert on_disk == fresh, "run: ./run schema --write schemas/generated"


def test_every_asyncapi_reference_resolves():
    document = documents()["asyncapi"]

    def references(value):
        if isinstance(value, dict):
            if isinstance(value.get("$ref"), str):
                yield value["$ref"]
            value = list(value.values())
        if isinstance(value, list):
            for each in value:
                yield from references(each)

    found = list(references(document))
    assert len(found) > 30
    for reference in found:
        place = document
        for step in reference.removeprefix("#/").split("/"):
            place = place[step]
    assert set(document["channels"]["claims"]["messages"]) == {"Claim", "LateEvidence"}


@pytest.fixture(scope="module")
def outputs():
    line = Timeline()
    line.play("bluffer", 0.99, [False] * 40, scope="external", domain="é")
    line.claim("bluffer", "tiny", 1e-7)
    return [data for _, data in line.published]


def test_real_outputs_fit_their_schemas_and_their_digests(outputs):
    schemas = documents()
    kinds = set()
    for data in outputs:
        output = json.loads(data)
        kinds.add(kind := "verdict" if "verdict_id" in output else "assessment")
        jsonschema.Draft202012Validator(schemas[kind]).validate(output)
        assert is_intact(data)
    assert kinds == {"verdict", "assessment"}


def test_an_altered_output_fails_its_digest(outputs):
    assert not is_intact(outputs[0].replace(b'"confidence":0.99', b'"confidence":0.9'))


def test_assessment_fields_are_in_canonical_order():
    assert list(AssessmentBody.__struct_fields__) == sorted(AssessmentBody.__struct_fields__)


@pytest.mark.parametrize(
    ("event", "valid"),
    [
        ({"type": "claim", "peer_id": "a", "claim_id": "1", "confidence": 1, "new": 0}, True),
        ({"type": "claim", "peer_id": "a", "claim_id": "1", "confidence": 95}, False),
        ({"type": "resolution", "question_id": "q", "outcome": None}, True),
        ({"type": "resolution", "question_id": "q"}, False),
    ],
)
def test_the_event_schema_agrees_with_intake(event, valid):
    assert jsonschema.Draft202012Validator(documents()["event"]).is_valid(event) == valid
    line = Timeline()
    line.send(event)
    assert (not line.rejected) == valid


def test_a_policy_version_follows_its_content():
    assert policy_version(Policy()) == "default"
    assert policy_version(Policy(tolerance=0.1)) == "d07632fcc663"
    assert policy_version(Policy(tolerance=0.11)) != "d07632fcc663"
