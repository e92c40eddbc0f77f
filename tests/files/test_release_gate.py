"""`replay` and `resolve` as CI uses them."""

from tests.support.files import claim, run, write


def test_a_milder_alert_than_fail_on_names_does_not_fail(tmp_path):
    modest = write(tmp_path, "peer,confidence,outcome\n" + "m,0.8,1\n" * 200)
    statuses = [run("replay", modest, "--fail-on", each).status for each in ("info", "warning")]
    assert statuses == [1, 0]


def test_two_versions_are_compared(tmp_path):
    rows = "".join(
        f"m,v{v},q{n},0.7,{int(n % 10 < 5 + 4 * v)}\n" for v in (0, 1) for n in range(100)
    )
    path = write(tmp_path, f"peer,version,question,confidence,outcome\n{rows}")
    result = run("replay", path, "--compare", "m", "m")
    assert (result.status, "v1" in result.out) == (0, True)
    assert run("replay", path, "--compare", "m", "nobody").status == 1


def test_a_run_with_nothing_to_judge_does_not_pass(tmp_path):
    for rows in ("m,,1\n", "m,0.9,\n"):
        path = write(tmp_path, "peer,confidence,outcome\n" + rows * 200)
        result = run("replay", path, "--fail-on", "warning")
        assert (result.status, "nothing to judge" in result.err) == (1, True)


def test_a_peer_with_too_few_rows_passes_and_is_named(tmp_path):
    rows = "few,0.9,0\n" + "".join(f"many,0.5,{n % 4 // 2}\nmany,0.99,1\n" for n in range(40))
    result = run(
        "replay", write(tmp_path, f"peer,confidence,outcome\n{rows}"), "--fail-on", "warning"
    )
    assert (result.status, "not trusted either: few. " in result.err) == (0, True)


def test_resolve_says_when_an_id_matches_no_claim(tmp_path):
    data = ("--data", tmp_path / "data")
    assert run("publish", write(tmp_path, [claim("a")], "claims.jsonl"), *data).status == 0
    assert run("resolve", "ada", "a", "true", *data).err == ""
    for peer, claim_id in (("ada", "b"), ("adda", "a")):
        result = run("resolve", peer, claim_id, "true", *data)
        assert (result.status, f"{peer} has 1 resolution with no claim" in result.err) == (0, True)
