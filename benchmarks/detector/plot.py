"""The share of attackers caught against the number of outcomes, for each detector."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.detector.scenarios import ATTACKS, Floats

OURS = "bluffwatch"


def draw(delays: dict[str, dict[str, Floats]], path: Path) -> None:
    """`delays` holds each detector's delays for each attack."""
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    for axes, attack in zip(figure.subplots(2, 4, sharey=True).flat, ATTACKS, strict=True):
        outcomes = np.arange(1, attack.horizon + 1)
        for name, by_attack in delays.items():
            caught = np.searchsorted(np.sort(by_attack[attack.name]), outcomes, side="right")
            style = {"color": "black", "linewidth": 2.4} if name == OURS else {"linewidth": 1.2}
            axes.plot(outcomes, 100 * caught / len(by_attack[attack.name]), label=name, **style)
        axes.axvline(attack.limit(), color="grey", linestyle=":", label="Limit")
        axes.set(title=attack.name, xscale="log", xlim=(4, attack.horizon))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Outcomes since the attack began", fontsize="medium")
    figure.supylabel("Attackers caught (%)", fontsize="medium")
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=7,
        frameon=False,
        fontsize="small",
    )
    figure.savefig(path, dpi=110, metadata={"Software": None})
