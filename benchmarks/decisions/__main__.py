"""The tables on decisions in docs/measurements.md.

python -m benchmarks.decisions --forecasts DATA/forecasts [--only PART] [--seeds N] [--runs N]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.decisions import approval, comparison, consensus
from benchmarks.decisions.play import Question, read_questions
from benchmarks.detector.real import pooled, replay_table

Rows = Iterator[Sequence[object]]
Options = argparse.Namespace


def _shuffles(options: Options, name: str) -> list[list[Question]]:
    return [read_questions(options.forecasts / name, seed) for seed in range(options.seeds)]


def estimate_table(options: Options) -> Rows:
    yield "File", "Brier, as stated", "Brier, calibrated"
    shuffles = _shuffles(options, "llm_confidence.csv")
    stated = fmean((r.confidence - (r.answer == q.truth)) ** 2 for q in shuffles[0] for r in q.rows)
    yield "llm_confidence.csv", f"{stated:.4f}", f"{fmean(map(approval.brier, shuffles)):.4f}"
    for name in ("governors.csv", "nfl_elo.csv", "solar_flares_c1.csv"):
        fleet, _ = replay_table(options.forecasts / name)
        yield name, f"{pooled(fleet, 'brier'):.4f}", f"{pooled(fleet, 'calibrated_brier'):.4f}"


def _approvals(name: str, results: Sequence[approval.Result]) -> Sequence[object]:
    approved, wrong = sum(each.approved for each in results), sum(each.wrong for each in results)
    margins = [each.over_bound for each in results if each.over_bound is not None]
    return (
        name,
        f"{approved / sum(each.claims for each in results):.1%}",
        f"{wrong / approved:.1%}" if approved else "-",
        f"{wrong / len(results):,.0f}",
        ("held" if max(margins) <= 0 else "BROKEN") if margins else "-",
    )


def approval_table(options: Options) -> Rows:
    yield "Stream", "Approved", "Wrong among those", "Errors approved", "Bound"
    shuffles, approve = _shuffles(options, "llm_answers.csv"), approval.approve
    streams: dict[str, Callable[[list[Question]], approval.Result]] = {
        "As it is": approve,
        "At a target of 2%": lambda each: approve(each, target_error_rate=0.02),
        "At a target of 10%": lambda each: approve(each, target_error_rate=0.1),
        "Outcomes come 50 questions late": lambda each: approve(each, late=50),
        "10% are checked, with `fair_sample`": lambda each: approve(
            each, checked=0.1, fair_sample=True
        ),
        "Sleeper: from halfway, 40% of answers turn wrong": lambda each: approve(
            approval.spoiled(each, lambda at: 0.4 * (at >= 0.5))
        ),
        "Drift: a share that rises to 15% turns wrong": lambda each: approve(
            approval.spoiled(each, lambda at: 0.15 * at)
        ),
    }
    for name, run in streams.items():
        yield _approvals(name, [run(each) for each in shuffles])


def agents_table(options: Options) -> Rows:
    yield "The peer", "Approved", "Wrong among those", "Errors approved", "Bound"
    for name, agent in approval.AGENTS.items():
        seeds = range(options.seeds)
        yield _approvals(name, [approval.simulate(agent, 20_000, seed) for seed in seeds])


def consensus_table(options: Options) -> Rows:
    yield "Voters", "Majority", "Consensus"
    shuffles = _shuffles(options, "llm_answers.csv")
    right = consensus.accuracies(shuffles[0])
    plants: dict[str, consensus.Plant] = {
        f"The 11 models, of which the best gets {max(right.values()):.1%}": lambda *_: [],
        "With 5 bluffers": consensus.bluffers(5),
        "With 11 that are always wrong, and take new ids every 25 questions": consensus.impostors(
            11, 25
        ),
        "With 11 copies of the worst model": consensus.clones(
            11, min(right, key=right.__getitem__)
        ),
    }
    for name, plant in plants.items():
        fleets = [consensus.planted(each, plant) for each in shuffles]
        cells = []
        for method in (consensus.majority, consensus.consensus):
            accuracy, brier = map(fmean, zip(*map(method, fleets), strict=True))
            cells.append(f"{accuracy:.1%} / {brier:.3f}")
        yield name, *cells


def comparison_table(options: Options) -> Rows:
    yield "The two versions", "Better", "Worse or mixed", "Alike or too early"
    for name, trial in comparison.TRIALS.items():
        found = comparison.conclusions(trial, options.runs)
        counts = (
            found["better"],
            found["worse"] + found["mixed"],
            found["alike"] + found["too_early"],
        )
        yield name, *(f"{count / options.runs:.1%}" for count in counts)


PARTS = {
    "estimate": estimate_table,
    "approval": approval_table,
    "agents": agents_table,
    "consensus": consensus_table,
    "comparison": comparison_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--forecasts", type=Path, required=True)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--seeds", type=int, default=1, help="shuffles of each file")
    parser.add_argument("--runs", type=int, default=500, help="trials of each comparison")
    options = parser.parse_args()
    for part in options.only or PARTS:
        for place, row in enumerate(PARTS[part](options)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not place:
                print("|" + "---|" * len(row))
        print()


if __name__ == "__main__":
    main()
