"""Evaluation tools' logs, and JUnit reports."""

import json

import pytest

from bluffwatch.schemas.events import Claim, Resolution
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.evals.junit import read_reports
from tests.support.files import archive, claim, read, replay, run, write

HEAD = {"version": 2, "eval": {"task": "geo", "model": "lab/m", "task_id": "t1"}}


def sample(number, grade, epoch=1, **more):
    output = {"completion": f"Paris.\nConfidence: {number}0%"}
    scores = grade and {"match": {"value": grade}, "model_graded_qa": {"value": "I"}}
    return {"id": number, "epoch": epoch, "output": output, "scores": scores} | more


SAMPLES = [
    sample(1, "C"),
    sample(2, "I"),
    sample(3, None, error={"message": "429"}),
    sample(1, "N", 2),
]


def inspect_archive(**options):
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in SAMPLES[::-1]}
    members["header.json"] = HEAD
    return archive({name: json.dumps(each).encode() for name, each in members.items()}, **options)


def outcomes(result):
    return [each.outcome for each in result.of(Resolution)]


def test_an_inspect_log_in_each_form(tmp_path):
    path = write(tmp_path, json.dumps(HEAD | {"samples": SAMPLES}, indent=2), "log.json")
    result = read(path)
    claims = result.of(Claim)
    assert {(each.peer_id, each.domain) for each in claims} == {("lab/m", "geo")}
    assert [each.confidence for each in claims] == [0.1, 0.2, 0.3, 0.1]
    assert claims[0].question_id == claims[3].question_id != claims[1].question_id
    assert outcomes(result) == [True, False, None, False]
    for with_zstd in (False, True):
        packed = write(tmp_path, inspect_archive(with_zstd=with_zstd), "log.eval")
        assert read(packed).events == result.events

    assert "--map outcome=scores.model_graded_qa" in result.notes[0]
    judged = read(path, columns={"outcome": "scores.model_graded_qa"})
    assert outcomes(judged) == [False, False, None, False]
    assert judged.of(Resolution)[0].resolver_kind == "model"


def test_two_runs_of_a_task_both_count(tmp_path):
    logs = [HEAD | {"eval": HEAD["eval"] | {"task_id": run}, "samples": SAMPLES} for run in "aab"]
    paths = [write(tmp_path, json.dumps(log), f"{n}.json") for n, log in enumerate(logs)]
    assert replay(*paths).peers["lab/m"]["claims"] == 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(HEAD), "no samples"),
        (json.dumps(HEAD | {"samples": [sample(1, {"a": 1})]}), "--map outcome=scores.match.NAME"),
        (inspect_archive()[:-40], "incomplete zip"),
        (archive({"xl/workbook.xml": b""}), "save the sheet as CSV"),
        (archive({"header.json": b"{} " * 9}, with_zstd=True).replace(b"{} ", b"[] "), "checksum"),
        (json.dumps({"results": {}, "configs": {}, "n-shot": {}}), "--log_samples"),
    ],
    ids=range(6),
)
def test_an_unfit_log_is_refused(tmp_path, content, message):
    with pytest.raises(Failure, match=message):
        read(write(tmp_path, content, "log"))


def test_a_log_that_is_cut_short_is_blamed_and_not_the_flags(tmp_path):
    log = json.dumps(HEAD | {"samples": [sample(9, "C")]})
    result = run("replay", write(tmp_path, log[:-9], "log.json"), "--set", "confidence=0.9")
    assert (result.status, "log.json cannot be read: not valid JSON" in result.err) == (1, True)


def test_a_stray_line_above_a_log_costs_only_itself(tmp_path):
    log = json.dumps(HEAD | {"samples": [sample(9, "C")]})
    result = replay(write(tmp_path, f"// first run\n{log}", "log.json"))
    assert (result.peers["lab/m"]["claims"], result.json["rejected"]) == (1, 1)


def test_promptfoo(tmp_path):
    def result(city, success, check="equals", **more):
        test = {"vars": {"city": city}, "assert": [{"type": check}]}
        said = {"output": {"answer": "x", "confidence": 0.8}}
        shared = {"provider": {"id": "lab:m", "label": ""}, "prompt": {"raw": "?"}}
        return shared | {"testCase": test, "success": success, "response": said} | more

    results = [
        result("Rome", True, "llm-rubric", failureReason=0, gradingResult={"pass": True}),
        result("Rome", False, failureReason=1, error="it threw", gradingResult={"pass": False}),
        result("Oslo", False, failureReason=2, error="429", response=None),
        result("Oslo", False, error="429"),
        result("Lima", True, gradingResult={"pass": True, "reason": "No assertions"}),
    ]
    whole = {"results": {"results": results}, "config": {"description": "capitals"}}
    found = read(write(tmp_path, json.dumps(whole), "out.json"))
    first, second, *_ = found.of(Claim)
    assert (first.peer_id, first.domain, first.confidence) == ("lab:m", "capitals", 0.8)
    assert first.question_id == second.question_id
    assert outcomes(found) == outcomes(read(write(tmp_path, results, "out.jsonl")))
    assert outcomes(found) == [True, False, None, None]
    assert [each.resolver_kind for each in found.of(Resolution)[:2]] == ["model", None]


def test_lm_evaluation_harness(tmp_path):
    choices = [["-0.1", "False"], ["-0.1", "False"]]
    samples = [
        {"doc_id": n, "resps": [], "filtered_resps": choices, "filter": name, "acc": float(n)}
        for name in ("strict", "loose")
        for n in range(2)
    ]
    path = write(tmp_path, samples, "samples_arc_easy_2026-01-21T03-44-18.45.jsonl")
    with pytest.raises(Failure, match="--set peer=MODEL"):
        read(path)
    write(tmp_path, json.dumps({"model_name": "m"}), "results_2026-01-21T03-44-18.45.json")
    said = run("replay", path).err
    assert "states no confidence" in said
    assert "--map confidence=choice_probability" in said
    result = read(path, columns={"confidence": "choice_probability"})
    assert [(c.peer_id, c.domain, c.confidence) for c in result.of(Claim)] == [
        ("m", "arc_easy", 0.5)
    ] * 2
    assert outcomes(result) == [False, True]


@pytest.mark.parametrize(
    ("name", "options", "peers", "right", "wrong"),
    [
        ("inspect_geo.eval", {}, 1, 27, 13),
        ("inspect_geo.json", {}, 1, 27, 13),
        ("inspect_popularity.eval", {}, 1, 63, 37),
        ("promptfoo_results.json", {}, 2, 0, 30),
        ("lm_eval_samples.jsonl", {"values": {"peer": "m"}}, 1, 0, 9),
    ],
)
def test_real_logs(shared_data, name, options, peers, right, wrong):
    result = read(shared_data / "evals" / name, **options)
    assert (result.problems, len({each.peer_id for each in result.events})) == ([], peers)
    assert sorted(outcomes(result)) == [False] * wrong + [True] * right
    assert {each.confidence for each in result.of(Claim)} == {0.95 if "geo" in name else None}


@pytest.mark.parametrize(
    ("name", "counts"), [("java_pulsar", (808, 1, 14)), ("jest", (6, 4, 1)), ("pytest", (5, 1, 1))]
)
def test_real_reports(shared_data, name, counts):
    tally = read_reports([str(shared_data / "evals" / f"junit_{name}.xml")])
    assert (tally.cases, tally.failed, tally.skipped, tally.broken) == (*counts, 0)


PASSING = "<testsuite><testcase/><testcase><skipped/></testcase></testsuite>"


@pytest.mark.parametrize(
    ("report", "passed"),
    [
        (PASSING, True),
        (f'\n<?xml version="1.0" encoding="utf-8"?>{PASSING}'.encode("utf-16"), True),
        (b"<testsuite><testcase><system-out>\x1b[1m\xe9</system-out></testcase></testsuite>", True),
        ("<testsuite><testcase><flakyFailure/></testcase></testsuite>", True),
        ('<testsuite failures="0"><testcase><error/></testcase></testsuite>', False),
        (f'<testsuites>{PASSING}<testsuite errors="1"/></testsuites>', False),
        ('<testsuites tests="3"/>', None),
        ('<testsuite><testcase status="notrun"/><testcase><skipped/></testcase></testsuite>', None),
    ],
)
def test_whether_a_report_is_a_pass(tmp_path, report, passed):
    assert read_reports([str(write(tmp_path, report, "report.xml"))]).passed is passed


def test_resolve(tmp_path):
    data = ("--data", tmp_path / "data")
    claims = [claim("a"), claim("b"), claim("c", question_id="q")]
    assert run("publish", write(tmp_path, claims, "claims.jsonl"), *data).status == 0

    def resolve(*arguments):
        return run("resolve", *arguments, *data)

    def junit(report):
        return resolve("ada", "b", "--junit", write(tmp_path, report, "report.xml"))

    assert [junit(report).status for report in ("<testsuite/>", PASSING[:-5], "<a/>")] == [1, 1, 1]
    assert "2 cases, 0 failed, 1 skipped" in junit(PASSING).out
    assert [resolve(*words).status for words in (["ada", "a"], ["ada", "a", "perhaps"], [])] == [
        2
    ] * 3
    assert [resolve("ada", "a", word).status for word in ("true", "false")] == [0, 1]
    assert resolve("ada", "a", "false", "--revision", 1).status == 0
    assert resolve("--question", "q", "void").status == 0
    rows = map(json.loads, run("claims", "ada", "--format", "jsonl", *data).out.splitlines())
    assert {row["claim_id"]: (row["status"], row["outcome"]) for row in rows} == {
        "a": ("scored", False),
        "b": ("scored", True),
        "c": ("void", None),
    }
