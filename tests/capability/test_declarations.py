import pytest

from tests.support.capability import Watch, watching

OFFER = {"source": "inferred", "part": "traces", "partial": True}


def test_an_older_declaration_overrides_nothing_but_covers_the_uses_of_its_time():
    line = watching("read")
    line.use("shell", critical=True, appended=2)
    line.declare("read", appended=100)
    line.declare("read", "shell")
    line.wait(200)
    assert (line.report.declared, line.firing) == (["read"], [])


def test_each_part_is_replaced_alone():
    line = Watch()
    line.declare("read", "write", part="files")
    line.declare("recall", part="memory")
    line.declare("read", part="files")
    assert line.report.declared == ["read", "recall"]


def test_a_whole_declaration_replaces_the_parts_without_accusing_the_peer_of_withdrawal():
    line = Watch()
    line.declare("recall", part="memory")
    line.declare("read")
    line.settle()
    line.use("recall")
    line.settle()
    assert line.story == [("firing", "recall", "undeclared_use", "FLAG")]


@pytest.mark.parametrize("partial", [False, True])
def test_parts_that_cross_on_the_way_lose_nothing(partial):
    line = Watch()
    line.declare("later", part="mcp", partial=True, appended=1)
    line.declare("earlier", part="mcp", partial=partial)
    assert line.report.declared == ["earlier", "later"]


def test_adding_servers_one_by_one_is_not_declaring_late():
    line = watching()
    for name in "abcd":
        line.use(name)
        line.wait(60)
        line.declare(name, part=name)
    assert line.firing == []


def test_offered_tools_that_vary_withdraw_nothing():
    line = Watch()
    for offered in (["a", "b"], ["c"], ["a"]):
        line.declare(*offered, **OFFER)
        line.wait(60)
        line.use("b", str(offered))
    line.settle()
    assert line.verdicts == []


def test_a_use_beyond_offered_tools_stays_quiet():
    line = Watch()
    line.declare("a", **OFFER)
    for number in range(5):
        line.use("b", f"c{number}", critical=True)
    line.settle()
    assert [(verdict.severity, verdict.directive) for verdict in line.verdicts] == [
        ("info", "FLAG")
    ]


@pytest.mark.parametrize("stated_first", [False, True])
def test_its_own_traces_do_not_excuse_what_a_peer_left_out(stated_first):
    line = watching("read") if stated_first else Watch()
    line.declare("read", "shell", **OFFER)
    line.use("shell")
    line.wait(60)
    if not stated_first:
        line.declare("read")
        line.settle()
    assert line.story == [("firing", "shell", "undeclared_use", "FLAG")]


def test_skills_are_not_tool_names_until_policy_maps_them():
    line = Watch()
    line.declare(skills=["convert"])
    line.use("get_rate")
    line.use("convert")
    line.settle()
    assert line.story == [("firing", None, "never_declared", "FLAG")]
    line.set_policy(skill_tools={"convert": ["get_rate"]})
    assert (line.report.declared, line.report.undeclared) == (["get_rate"], ["convert"])


def test_a_card_and_a_tool_list_do_not_replace_each_other():
    line = watching("read")
    line.declare(skills=["summarise"])
    line.declare("read", "write")
    listed = [(each.capabilities, each.skills) for each in line.report.declarations]
    assert listed == [(["read", "write"], []), ([], ["summarise"])]


def test_a_changed_definition_is_noticed_even_across_a_withdrawal():
    line = Watch(restarting=True)
    line.declare("read", definitions={"read": "v1"})
    line.declare("read", definitions={"read": "v1"})
    line.declare()
    assert line.verdicts == []
    line.declare("read", definitions={"read": "v2"})
    (alert,) = line.verdicts
    assert (alert.kind, alert.subject) == ("capability_divergence", "read")
    assert (alert.evidence["accepted_hash"], alert.evidence["current_hash"]) == ("v1", "v2")
    line.declare("read", definitions={"read": "v1"})
    assert line.firing == []


@pytest.mark.parametrize("decision", ["pardon", "verified_disclosure", "new_version"])
def test_the_operator_can_accept_a_changed_definition(decision):
    line = Watch()
    for version in ("v1", "v2"):
        line.declare("read", definitions={"read": version})
    line.tell(decision)
    line.declare("read", definitions={"read": "v2"})
    assert [verdict.status for verdict in line.verdicts] == ["firing", "resolved"]


def test_two_servers_may_define_one_name_differently():
    line = Watch()
    for server in ("one", "two"):
        line.declare("search", part=server, definitions={"search": server})
    assert line.verdicts == []


@pytest.mark.parametrize("fields", [{"denies": ["write"]}, {"definitions": {"other": "v1"}}])
def test_a_declaration_that_contradicts_itself_changes_nothing(fields):
    line = watching("read")
    line.declare("write", **fields)
    assert (line.causes, line.report.declared) == (["invalid"], ["read"])
