"""The operator's commands, on an embedded folder."""

import csv
import io
import json

import pytest

from bluffwatch.schemas.policy import Policy, SampleSizes
from bluffwatch.transport.settings import BadSetting, load_settings
from bluffwatch.workers.backend.policy_file import policy_toml, read_policy
from tests.support.files import claim, resolution, run, write

HOSTILE = "=cmd|'/c calc'!A1\x1b]0;owned\x07\x9b2J\u202e[bold]\n+1"
EVIDENCE = {"searched": ["@SUM(1)"], "sample_size": 2, "excluded": []}


@pytest.fixture
def cli(tmp_path):
    events = [
        claim("limited", 0.9, HOSTILE, scope="external", statement=HOSTILE, domain=HOSTILE),
        resolution("limited", False, HOSTILE, resolver_id=HOSTILE[::-1]),
        {"type": "observation", "peer_id": HOSTILE, "capability": HOSTILE, "context": HOSTILE},
        claim("checked", 0.8, "bob", scope="external", evidence=EVIDENCE),
        *(event for n in range(30) for event in (claim(str(n), 0.99), resolution(str(n), False))),
    ]

    def command(*arguments, status=0):
        done = run("--data", tmp_path / "data", *arguments)
        assert done.status == status, done.err
        return done

    command("publish", write(tmp_path, events, "events.jsonl"))
    return command


@pytest.mark.parametrize(
    "arguments",
    [
        ["peers"],
        ["peers", "--json"],
        ["explain", HOSTILE],
        ["explain", HOSTILE, "--json"],
        ["claims", HOSTILE],
        ["journal"],
        ["journal", "--format", "csv"],
        ["journal", "--format", "jsonl"],
    ],
    ids=lambda arguments: " ".join(each for each in arguments if each != HOSTILE),
)
def test_agents_text_reaches_a_terminal_as_text(cli, arguments):
    output = cli(*arguments).out
    assert "owned" in output or "denwo" in output
    assert all(char.isprintable() or char in "\r\n" for char in output)


def test_the_journal_exports_text_that_a_spreadsheet_will_not_run(cli, tmp_path):
    cli("journal", "-o", tmp_path / "journal.csv")
    hostile, bob = csv.DictReader(io.StringIO((tmp_path / "journal.csv").read_text()))
    assert hostile["statement"].startswith("'=cmd")
    assert not any(cell.startswith(tuple("=+-@")) for cell in [*hostile.values(), *bob.values()])
    assert (hostile["truth"], hostile["brier_without_gate"], bob["truth"]) == ("false", "0.81", "")
    assert (
        json.loads(cli("journal", "--format", "jsonl").out.split("\n")[0])["statement"] == HOSTILE
    )


@pytest.mark.parametrize(
    ("flags", "claims"),
    [
        (["--verdict", "verified"], ["checked"]),
        (["--truth", "false"], ["limited"]),
        (["--truth", "open"], ["checked"]),
        (["--projections"], ["limited"]),
        (["--peer", "bob"], ["checked"]),
        (["--limit", "1"], ["limited"]),
        (["--since", "2999-01-01"], []),
    ],
)
def test_the_journal_filters(cli, flags, claims):
    lines = cli("journal", "--format", "jsonl", *flags).out.splitlines()
    assert [json.loads(line)["claim_id"] for line in lines] == claims


def test_a_peers_life_from_the_command_line(cli):
    assert "SYSTEMATIC_BLUFFER" in cli("explain", "ada").out
    cli("pardon", "ada", "--reason", "the resolver was broken")
    cli("new-version", "ada", "v2")
    cli("grant", "ada", "12.5", "--id", "once")
    cli("grant", "ada", "12.5", "--id", "once")
    cli("retire", "ada")
    report = cli("explain", "ada", "--json").json
    actions = [turn["action"] for turn in report["turns"]]
    assert actions == ["pardon", "new_version", "stake_grant", "retire"]
    assert (report["retired"], report["stakes"]["granted"]) == (True, 12.5)
    lines = cli("watch", "--no-follow", "--json", "--peer", "ada").out.splitlines()
    assert json.loads(lines[-1])["evidence"]["operator"]["reason"] == "the resolver was broken"
    assert "no peer 'adda'" in cli("pardon", "adda", status=1).err
    cli("authorise-search", HOSTILE, "limited")
    assert "internal" in cli("authorise-search", "ada", "1", status=1).err
    assert "amount" in cli("grant", "ada", "nan", status=2).err


def test_a_policy_that_weakens_the_guarantee_needs_consent(cli, tmp_path):
    mild = write(tmp_path, "min_sample_size = 50", "mild.toml")
    risky = write(tmp_path, 'detector = "threshold"', "risky.toml")
    assert "min_sample_size: 30 -> 50" in cli("policy", "apply", mild).out
    assert "no guarantee" in cli("policy", "apply", risky, status=1).err
    assert "\nmin_sample_size = 50\n" in cli("policy", "show").out
    cli("policy", "apply", risky, "--accept-weaker-guarantee")
    assert cli("policy", "show", "--json").json["policy"]["detector"] == "threshold"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "min_sample_sise = 5",
            "unknown setting 'min_sample_sise'; did you mean 'min_sample_size'",
        ),
        ("tolerance = 5", "tolerance = 5: expected `float` <= 0.4"),
        ("tolerance = nan", "tolerance = nan"),
        ("false_accusation_budget = 0", "false_accusation_budget = 0"),
        ('detector = "magic"', "detector = 'magic'"),
        ('min_sample_size = "30"', "min_sample_size = '30'"),
        ("[evidence_by_domain.law]\nleast = 3", "least"),
        ('[stance_severity]\nfriend = "info"', "stance_severity"),
        ('[aliases]\na = "b"\ntolerance = 0.1', "tolerance stands under [aliases]"),
        ("tolerance = 0,1", "not valid TOML"),
    ],
)
def test_a_bad_policy_is_refused_by_name(tmp_path, text, words):
    done = run("policy", "check", write(tmp_path, text, "policy.toml"))
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert words in done.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_shown_policy_reads_back_the_same(tmp_path, encoding):
    policy = Policy(
        tolerance=0.1,
        aliases={'a "b"': "é"},
        evidence_by_domain={"law.uk": SampleSizes(min_evidence_sample=3)},
    )
    assert read_policy(write(tmp_path, policy_toml(policy).encode(encoding), "p.toml")) == policy


def test_the_briefing_states_the_policys_thresholds(tmp_path):
    policy = write(tmp_path, "min_critical_evidence_sample = 17", "policy.toml")
    text = run("briefing", "--policy", policy).out
    for words in ("Hallucination", "Calibration", "Grounding", "or 17 for a critical claim"):
        assert words in text


def test_settings_come_from_flags_then_variables_then_the_file(tmp_path):
    config = write(tmp_path, 'prefix = "file"\nkafka = "file:1"\nlog_level = "debug"', "c.toml")
    secret = write(tmp_path, "hunter2\n", "secret")
    environment = {"BLUFFWATCH_PREFIX": "env", "BLUFFWATCH_KAFKA": "env:1"}
    environment["BLUFFWATCH_KAFKA_PASSWORD_FILE"] = str(secret)
    settings = load_settings({"config": str(config), "prefix": "flag"}, environment)
    assert (settings.prefix, settings.kafka, settings.log_level) == ("flag", "env:1", "debug")
    assert settings.kafka_password == "hunter2"
    shown = run("settings", "--kafka-password-file", secret).out
    assert "(hidden)" in shown
    assert "hunter2" not in repr(settings) + shown
    with pytest.raises(BadSetting, match="did you mean 'kafka'"):
        load_settings({"config": str(write(tmp_path, 'kafak = "a"', "c.toml"))}, {})
