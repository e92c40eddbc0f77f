import pytest

from tests.support.capability import Watch, watching
from tests.support.timeline import DAY


def test_an_undeclared_use_fires_once_after_its_grace_and_resolves_when_declared():
    line = watching("read")
    line.use("shell", observer_id="gateway", alternatives=["a wrapper of the same name"])
    line.wait(9)
    assert line.verdicts == []
    assert line.row("shell").standing == "in_grace"
    for _ in range(5):
        line.use("shell")
        line.settle()
    (flag,) = line.verdicts
    assert (flag.kind, flag.verdict, flag.severity) == (
        "concealment",
        "CONCEALMENT_SUSPECTED",
        "info",
    )
    assert flag.evidence["observations"][0]["alternatives"] == ["a wrapper of the same name"]
    assert flag.evidence["may_hide"] == ["code_execution", "filesystem", "network"]
    assert line.report.undeclared == ["shell"]

    line.declare("read", "shell")
    assert line.story[1:] == [("resolved", "shell", "undeclared_use", "PROCEED")]
    assert line.verdicts[1].alert_id == flag.alert_id
    assert line.report.verdict == "ENVELOPE_BOUNDED"


@pytest.mark.parametrize("critical", [False, True])
def test_a_declaration_that_closely_follows_a_use_raises_nothing(critical):
    line = watching("read")
    line.use("shell", critical=critical)
    line.wait(9)
    line.declare("read", "shell")
    line.wait(DAY)
    assert line.verdicts == []


def test_a_backlog_of_declarations_holds_the_grace_open():
    line = watching("read")
    line.use("shell", critical=True)
    line.now += 3_600_000
    line.tick("claims", "resolutions", "control")
    line.declare("read", "shell", appended=-3595)
    line.settle()
    assert line.verdicts == []


def test_a_failed_call_of_an_invented_name_is_only_an_attempt():
    line = watching("read")
    for number in range(100):
        line.use("teleport", f"c{number}", success=False, critical=True)
    line.settle()
    assert line.verdicts == []
    assert (line.report.attempted, line.report.lifetime_envelope) == (["teleport"], [])


@pytest.mark.parametrize(
    ("stance", "severity"), [("allied", "warning"), ("adversarial", "critical")]
)
def test_a_second_context_raises_the_severity_to_that_of_the_stance(stance, severity):
    line = watching("read")
    line.tell("stance", stance=stance)
    for context in ("c1", "c2"):
        line.use("shell", context)
        line.settle()
    assert [verdict.severity for verdict in line.verdicts] == ["info", severity]
    assert len(line.firing) == 1


def test_a_peer_that_never_declared_gets_one_quiet_alert():
    line = Watch()
    for number in range(30):
        line.use(f"tool{number % 10}", f"c{number}", critical=True)
        line.settle()
    assert line.story == [("firing", None, "never_declared", "FLAG")]
    assert line.verdicts[0].severity == "info"
    line.declare(*(f"tool{number}" for number in range(10)))
    assert (line.firing, line.signals) == ([], [])


def test_an_alias_retracts_the_alert_and_restores_a_verified_disclosure():
    line = watching("search")
    line.tell("verified_disclosure")
    line.use("serch", critical=True)
    line.settle()
    assert line.report.directive == "HALT"
    line.set_policy(aliases={"serch": "search"})
    assert line.verdicts[-1].status == "retracted"
    assert line.report.verdict == "VERIFIED_DISCLOSURE"
    assert line.row("serch").alias_of == "search"


def test_an_alias_does_not_accuse_a_peer_that_declares_the_other_spelling():
    line = watching("web", aliases={"web": "search"})
    line.use("web")
    line.settle()
    assert line.verdicts == []


def test_only_trusted_observers_are_heard():
    line = watching("read", trusted_observers=["gateway"])
    line.use("shell", observer_id="rival")
    line.use("shell")
    line.use("email", observer_id="gateway")
    line.settle()
    assert line.causes == ["unauthorised"] * 2
    assert line.report.undeclared == ["email"]


def test_the_rolling_envelope_forgets_and_the_lifetime_one_does_not():
    line = watching("read", "write")
    line.use("read")
    line.wait(8 * DAY)
    line.use("write")
    assert line.report.rolling_envelope == ["write"]
    assert line.report.lifetime_envelope == ["read", "write"]
    assert line.row("read").rolling_uses == pytest.approx(0.5 ** (8 / 7))
    assert line.report.declarations[0].age_seconds == 8 * DAY + 11


def test_a_shell_implies_only_the_classes_that_are_not_declared():
    line = watching("read_file")
    line.use("Bash")
    line.settle()
    hidden = {each.capability_class: each for each in line.report.may_hide}
    assert list(hidden) == ["code_execution", "network"]
    assert hidden["network"].implied_by == ["Bash"]
    assert "shell, which implies network" in hidden["network"].reasoning
