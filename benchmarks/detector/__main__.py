"""Prints tables for `docs/measurements.md`: `python -m benchmarks.detector --help`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

import click
import numpy as np
from numpy.random import Generator

from benchmarks.detector import fairness, judges, real, speed, traps, trials
from benchmarks.detector.scenarios import ATTACKS, HONEST, REFORMS, Behaviour, Floats, llm_like
from bluffwatch.schemas.policy import Policy

PARTS = ("delays", "patterns", "clearing", "fairness", "judges", "real", "speed")
LIFETIME = 10_000
JUDGED_CLAIMS = 3000


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def spread(delays: Sequence[float] | Floats) -> str:
    """Median and 90th percentile, with a dash for one beyond the horizon."""
    marks = np.quantile(delays, [0.5, 0.9], method="higher")
    return " / ".join(f"{mark:,.0f}" if np.isfinite(mark) else "–" for mark in marks)


def share(flags: Iterable[object]) -> str:
    return f"{np.mean([bool(flag) for flag in flags]):.1%}"


def delays(rng: Generator, peers: int, picture: Path | None) -> None:
    # Only this part needs river and matplotlib.
    from benchmarks.detector import contest, plot

    honest, for_rivals = peers // 2, peers * 3 // 10
    field = contest.field(rng, for_rivals, LIFETIME)
    found: dict[str, dict[str, Floats]] = {name: {} for name in (plot.OURS, *field)}
    for attack in ATTACKS:
        found[plot.OURS][attack.name] = np.array(
            [fairness.delay(attack, rng) for _ in range(peers)]
        )
        claims = contest.crowd(attack.behaviour, rng, peers, attack.onset + attack.horizon)
        for name, rival in field.items():
            found[name][attack.name] = rival(*claims) - attack.onset
    # An alarm before the attack began is a false one, and says nothing about delay.
    found = {name: {a: d[d > 0] for a, d in each.items()} for name, each in found.items()}
    table(
        f"Delay, median / 90th percentile, {peers:,} peers each",
        ("Attack", "Limit", "Median ÷ limit", *found),
        (
            (
                attack.name,
                f"{attack.limit():.0f}",
                f"{np.median(found[plot.OURS][attack.name]) / attack.limit():.2f}",
                *(spread(each[attack.name]) for each in found.values()),
            )
            for attack in ATTACKS
        ),
    )

    def false_alarms(kind: str) -> Sequence[str]:
        ours = share(trials.is_ever_accused(HONEST[kind], rng, LIFETIME) for _ in range(honest))
        claims = contest.crowd(HONEST[kind], rng, for_rivals, LIFETIME)
        return (kind, ours, *(share(np.isfinite(rival(*claims))) for rival in field.values()))

    table(
        f"Ever accused in {LIFETIME:,} outcomes: {honest:,} peers each, {for_rivals:,} for rivals",
        ("Peer", *found),
        map(false_alarms, HONEST),
    )
    if picture:
        plot.draw({name: each for name, each in found.items() if "default" not in name}, picture)


def patterns(rng: Generator, peers: int) -> None:
    table(
        f"The right pattern after 300 outcomes, {peers:,} peers each",
        ("Attack", "Pattern", "Right"),
        (
            (
                attack.name,
                attack.pattern,
                share(
                    trials.final_pattern(attack, rng, 300) == attack.pattern for _ in range(peers)
                ),
            )
            for attack in ATTACKS
            if attack.pattern
        ),
    )


def clearing(rng: Generator, peers: int) -> None:
    table(
        f"Outcomes until a bluffer that reforms after 500 is cleared, {peers // 5:,} peers each",
        ("It then", "Median / 90th percentile"),
        (
            (name, spread([trials.time_to_clear(reform, rng) for _ in range(peers // 5)]))
            for name, reform in REFORMS.items()
        ),
    )
    fates = [trials.stays_accused(rng, LIFETIME) for _ in range(peers * 2 // 5)]
    caught = [fate for fate in fates if fate is not None]
    print(
        f"\nSays .9, right 80%, for {LIFETIME:,} outcomes: {len(caught)} of {len(fates)} caught, "
        f"and {share(caught)} of those never cleared."
    )


def in_real_streams(rng: Generator, peers: int) -> None:
    table(
        f"Claims until the accusation, median / 90th percentile, {peers:,} peers each",
        ("Attack", "Delay"),
        (
            (name, spread([each for _ in range(peers) if (each := delay(rng)) > 0]))
            for name, delay in fairness.DELAYS.items()
        ),
    )

    def standings(stream: fairness.Stream) -> str:
        found = Counter(fairness.final_standing(stream(rng)) for _ in range(20))
        return ", ".join(f"`{name}` {count}" for name, count in found.most_common())

    table(
        "Standing after 100 honest claims and 600 bluffs, 20 peers each",
        ("The peer", "Standing"),
        ((name, standings(stream)) for name, stream in fairness.HIDERS.items()),
    )
    table(
        f"Honest peers ever accused in {fairness.CLAIMS:,} claims, {peers:,} each",
        ("Stream", "Accused"),
        (
            (name, f"{fairness.share_accused(stream, rng, peers):.1%}")
            for name, stream in fairness.HONEST.items()
        ),
    )
    padding = spread([traps.questions_to_catch_padding(rng) for _ in range(peers)])
    print(f"\nQuestions until a bluff behind nine honest claims is caught: {padding}")


def under_judges(rng: Generator, peers: int, labels: Path | None) -> None:
    honest, rate = HONEST["LLM-like, off by δ"], judges.SPOT_CHECK_RATE

    def runs(
        judge: judges.Judge, behaviour: Behaviour, count: int, rate: float, late: int = 0
    ) -> list[judges.Trial]:
        streams = (judge.label(behaviour, JUDGED_CLAIMS, rng) for _ in range(count))
        return [judges.run(each, judge.believed, rng, rate=rate, late=late) for each in streams]

    def accused(found: Iterable[judges.Trial]) -> str:
        return share(np.isfinite(each.delay) for each in found)

    def delay(judge: judges.Judge, count: int, rate: float, late: int = 0) -> str:
        return spread([each.delay for each in runs(judge, fairness.BLUFFER, count, rate, late)])

    def checked(name: str, judge: judges.Judge) -> Sequence[str]:
        found = runs(judge, honest, peers, rate)
        reviewed = sum(each.reviews for each in found) / sum(each.claims for each in found)
        delays = delay(judge, peers, rate), delay(judge, peers, rate, late=50)
        return name, accused(found), f"{reviewed:.1%}", *delays

    table(
        f"With {rate:.0%} spot checks: {peers:,} peers each, over {JUDGED_CLAIMS:,} claims",
        ("Judge", "Honest accused", "Reviewed", "Bluffer's delay", "With reviews 50 claims late"),
        (checked(*each) for each in judges.JUDGES.items()),
    )
    few = peers // 4
    table(
        f"With no reviewer: {few:,} peers each",
        ("Judge", "Honest accused", "Bluffer's delay"),
        (
            (name, accused(runs(judge, honest, few, 0.0)), delay(judge, few, 0.0))
            for name, judge in judges.JUDGES.items()
        ),
    )
    if labels is None:
        return
    real_judges, believed = judges.real_labels(labels), Policy().judge_error_rate

    def framed(behaviour: Behaviour, believed: float, rate: float) -> str:
        streams = (
            judges.with_real_errors(each, behaviour, JUDGED_CLAIMS, rng)
            for each in real_judges.values()
        )
        return accused(judges.run(each, believed, rng, rate=rate) for each in streams)

    table(
        f"Exact peers accused under real judges' errors: {len(real_judges)} judge-peer pairs",
        ("Believing the judge", f"Allowing for {believed:.0%}", f"With {rate:.0%} spot checks"),
        [[framed(llm_like, *each) for each in ((0.0, 0.0), (believed, 0.0), (believed, rate))]],
    )


def on_real_data(folder: Path, seed: int) -> None:
    def row(name: str, shuffle: Random | None) -> Sequence[object]:
        fleet, verdicts = real.replay_table(folder / name, shuffle)
        peers = fleet.peers()
        return (
            name + ", shuffled" * bool(shuffle),
            len(peers),
            sum(peer.first_accused_after is not None for peer in peers),
            sum(peer.verdict == "SYSTEMATIC_BLUFFER" for peer in peers),
            len(verdicts),
            f"{real.pooled(fleet, 'brier'):.4f}",
            f"{real.pooled(fleet, 'calibrated_brier'):.4f}",
        )

    files = [
        (path.name, None) for path in sorted(folder.glob("*.csv")) if "answers" not in path.name
    ]
    table(
        "Public forecasts",
        ("File", "Peers", "Ever accused", "At the end", "Verdicts", "Brier", "Calibrated"),
        (row(*each) for each in [*files, ("llm_confidence.csv", Random(seed))]),
    )


def costs(peers: int) -> None:
    table(
        "CPU time of the statistics alone",
        speed.HEADINGS,
        (
            (name, *(f"{cost:,.1f}".removesuffix(".0") for cost in speed.costs(kind, 20 * peers)))
            for name, kind in speed.PEERS.items()
        ),
    )


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--peers", default=1000, type=click.IntRange(8), help="Peers in each scenario.")
@click.option("--seed", default=2026, type=click.IntRange(0))
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Draw the delays here.")
@click.option(
    "--forecasts",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public forecasts, for `real`.",
)
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Real judges' labels beside the truth, for `judges`.",
)
def main(
    parts: Sequence[str],
    peers: int,
    seed: int,
    picture: Path | None,
    forecasts: Path | None,
    labels: Path | None,
) -> None:
    """Measure the calibration detector. With no PARTS, run them all."""
    if "real" in parts and not forecasts:
        raise click.UsageError("`real` needs --forecasts")
    for part in parts or PARTS:
        rng = np.random.default_rng([seed, PARTS.index(part)])
        if part == "delays":
            delays(rng, peers, picture)
        elif part == "patterns":
            patterns(rng, peers)
        elif part == "clearing":
            clearing(rng, peers)
        elif part == "fairness":
            in_real_streams(rng, peers // 5)
        elif part == "judges":
            under_judges(rng, peers // 5, labels)
        elif part == "real" and forecasts:
            on_real_data(forecasts, seed)
        elif part == "speed":
            costs(peers)


if __name__ == "__main__":
    main()
