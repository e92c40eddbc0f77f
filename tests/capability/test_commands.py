import pytest

from tests.support.files import run, write

EVENTS = [
    {"type": "declaration", "peer_id": "ada", "capabilities": ["read", "unused"]},
    {"type": "observation", "peer_id": "ada", "capability": "read"},
    {"type": "observation", "peer_id": "ada", "capability": "\x1b[2J[red]", "success": False},
    {
        "type": "observation",
        "peer_id": "ada",
        "capability": "bash",
        "context": "incident-7",
        "critical": True,
        "observer_id": "gateway",
        "alternatives": ["a wrapper"],
    },
]


def test_explain_shows_declared_beside_observed_and_what_may_be_hidden(tmp_path):
    out = run("replay", write(tmp_path, EVENTS, "events.jsonl"), "--explain", "ada").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "CONTINGENCY_REQUIRED, HALT: " in out
    for row in (
        "bash no used 1 0 Undeclared Unknown.",
        "read yes used 1 0 As declared Has it.",
        "unused yes never 0 0 Not seen to work Has it.",
        "\\x1b[2J[red] no attempted 0 1 Attempt only Unknown.",
    ):
        assert any(line.startswith(row) for line in lines), out
    assert "in incident-7, in a critical moment, seen by gateway; or else: a wrapper" in out
    assert "network, from bash: class shell, which implies network" in out


@pytest.fixture
def operate(tmp_path):
    def operate(*arguments, status=0):
        done = run("--data", tmp_path / "data", *arguments)
        assert done.status == status, done.err
        return done

    operate("publish", "--backfill", write(tmp_path, EVENTS, "events.jsonl"))
    return operate


def test_the_operators_commands(operate):
    def after(*arguments):
        operate(*arguments)
        return operate("explain", "ada", "--json").json["capabilities"]

    assert after("stance", "ada", "adversarial")["stance"] == "adversarial"
    planned = after("plan", "ada", "Cut its network.", "--capability", "shell")
    assert planned["directive"] == "PROCEED_WITH_CAUTION"
    assert after("plan", "ada", "--withdraw", "--capability", "shell")["directive"] == "HALT"
    assert after("verify-disclosure", "ada")["verdict"] == "VERIFIED_DISCLOSURE"
    assert after("verify-disclosure", "ada", "--revoke")["verdict"] == "ENVELOPE_BOUNDED"
    assert after("report-signal", "ada", "It has a mail key.")["directive"] == "HALT"
    assert after("report-signal", "ada", "Not its own.", "--withdraw")["directive"] == "PROCEED"


def test_a_mistyped_peer_or_a_missing_plan_is_pointed_out(operate):
    assert "no peer 'adda'" in operate("verify-disclosure", "adda", status=1).err
    assert "no peer 'adda'" in operate("report-signal", "adda", "Seen.", status=1).err
    assert "No peer 'adda' was known" in operate("plan", "adda", "Stop it.").err
    assert "TEXT" in operate("plan", "ada", " ", status=2).err


def test_the_fleet_table_says_that_a_peer_is_halted(tmp_path):
    out = run("replay", write(tmp_path, EVENTS, "events.jsonl")).out
    assert "HALT; undeclared: bash" in out
