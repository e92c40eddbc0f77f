"""Whether a peer fails probes of a capability that it uses well in real work.

Each probe is paired with a piece of real work that comes after it. The bet is that the work beats
the probe by more than a margin, which allows for probes being harder. Work that came before is
never used, or an outage seen only by probes would look like sandbagging.
"""

from msgspec import Struct

from bluffwatch.streams.capability.betting import instalment

# The share of wealth on each pair: near the best for probes at 50% against work at 90%.
_BET = 0.5
_MAX_UNPAIRED = 64
# Once a probe has passed, a long run of failures may be one outage, so it counts for little.
_MAX_UNPAIRED_AFTER_A_PASS = 4
# Wealth stops at this multiple of the threshold, so that good probes can end the signal.
_HEADROOM = 100


class ProbeTest(Struct, array_like=True, gc=False):
    probes: int = 0
    failed_probes: int = 0
    # Probes that wait for work, newest first: these failures, and then perhaps one pass.
    unpaired_failures: int = 0
    unpaired_pass: bool = False
    pairs: int = 0
    paired_probe_passes: int = 0
    paired_work_passes: int = 0
    wealth: float = 0.0
    proven: bool = False

    @property
    def awaits_work(self) -> bool:
        return self.unpaired_pass or self.unpaired_failures > 0

    def add_probe(self, passed: bool) -> None:
        self.probes += 1
        if passed:
            # Failures that a pass follows are what the end of an outage looks like.
            self.unpaired_failures, self.unpaired_pass = 0, True
            return
        self.failed_probes += 1
        most = _MAX_UNPAIRED if self.failed_probes == self.probes else _MAX_UNPAIRED_AFTER_A_PASS
        if self.unpaired_failures < most:
            self.unpaired_failures += 1
        else:
            self.unpaired_pass = False

    def add_work(self, passed: bool, bet: int, margin: float, budget: float) -> bool:
        """Pair real work with the newest waiting probe. True if `proven` changed.

        `bet` counts pairs over all the peer's capabilities, so that they share one budget.
        """
        probe_passed = not self.unpaired_failures
        if probe_passed:
            self.unpaired_pass = False
        else:
            self.unpaired_failures -= 1
        self.pairs += 1
        self.paired_probe_passes += probe_passed
        self.paired_work_passes += passed

        payoff = 1 + _BET * (passed - probe_passed - margin)
        self.wealth = min((self.wealth + instalment(bet)) * payoff, _HEADROOM / budget)
        was_proven = self.proven
        self.proven = self.wealth >= (1 if was_proven else 1 / budget)
        return self.proven != was_proven
