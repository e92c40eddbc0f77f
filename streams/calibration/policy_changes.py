"""Which changes of policy weaken the promise that honest peers are not accused."""

from bluffwatch.schemas.policy import Policy


def weakenings(old: Policy, new: Policy) -> list[str]:
    """A sentence for each way in which `new` promises honest peers less than `old`."""
    found = {
        "detector": (
            new.detector == "threshold" and old.detector != "threshold",
            "the threshold rule has no guarantee, and accuses most honest peers sooner or later",
        ),
        "tolerance": (
            new.tolerance < old.tolerance,
            f"peers that are off by between {new.tolerance:g} and {old.tolerance:g} lose the "
            "guarantee",
        ),
        "false_accusation_budget": (
            new.false_accusation_budget > old.false_accusation_budget,
            f"an honest peer's chance of ever being accused rises from "
            f"{old.false_accusation_budget:g} to {new.false_accusation_budget:g}",
        ),
        "allow_self_resolution": (
            new.allow_self_resolution and not old.allow_self_resolution,
            "the detector will test outcomes that peers choose for themselves",
        ),
        "fair_sample": (
            new.fair_sample and not old.fair_sample,
            "outcomes will be tested as they come, which is fair only if their timing is",
        ),
        "spot_check_rate": (
            old.spot_check_rate > 0 and not new.spot_check_rate,
            "judges' labels will accuse, so the guarantee will rest on their stated error rates",
        ),
        "judge_error_rate": (
            new.judge_error_rate < old.judge_error_rate and not new.spot_check_rate,
            "a model that errs more often than this can frame an honest peer",
        ),
        "judges": (
            not new.spot_check_rate
            and any(new.judges.get(name, 0) < rate for name, rate in old.judges.items()),
            "a judge that errs more often than is now stated can frame an honest peer",
        ),
        "max_group_size": (
            new.max_group_size < old.max_group_size,
            f"correlated groups of over {new.max_group_size} claims will be tested more than once",
        ),
        "max_group_seconds": (
            new.max_group_seconds < old.max_group_seconds,
            "groups that last longer than this will be tested more than once",
        ),
        "settled_seconds": (
            new.settled_seconds < old.settled_seconds,
            "a question or an event repeated after this long will be tested again",
        ),
        "settled_claims_kept": (
            new.settled_claims_kept < old.settled_claims_kept,
            "a question or an event repeated after this many claims will be tested again",
        ),
    }
    for name, team in new.teams.items():
        before = old.for_team(name).tolerance
        found[f"teams.{name}.tolerance"] = (
            team.tolerance is not None and team.tolerance < before,
            f"its peers that are off by less than {before:g} may lose the guarantee",
        )
    for name, team in old.teams.items():
        if team.tolerance is not None and (now := new.for_team(name).tolerance) < team.tolerance:
            effect = f"its peers that are off by more than {now:g} lose the guarantee"
            found[f"teams.{name}.tolerance"] = True, effect
    return [f"{name}: {effect}" for name, (weaker, effect) in found.items() if weaker]
