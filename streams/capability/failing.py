"""Whether a capability's success rate is provably under 10%, across contexts."""

from msgspec import Struct

from bluffwatch.streams.capability.betting import instalment

WORKING_RATE = 0.1
MIN_CONTEXTS = 3

# Most capital backs "never works", which wins fastest. The rest backs "rarely works".
_NEVER_SHARE = 0.8
_RARE_RATE = 0.05
# Far below any instalment. Dropping such a test keeps successes on the fast path.
_NEGLIGIBLE = 1e-20
_MAX_WEALTH = 1e30
# Recovery is a CUSUM in whole points: six successes running, or a rate above a quarter for longer.
_SUCCESS_POINTS = 3
_RECOVERED_POINTS = 18


class FailureTest(Struct, array_like=True):
    never_wealth: float = 0.0
    rare_wealth: float = 0.0
    contexts: list[str] = []
    proven: bool = False
    recovery: int = 0

    @property
    def wealth(self) -> float:
        return self.never_wealth + self.rare_wealth

    def add_failure(self, call: int, context: str, budget: float) -> bool:
        """Count the capability's `call`th call. True if it completes the proof."""
        if self.proven:
            self.recovery = max(self.recovery - 1, 0)
            return False
        capital = instalment(call)
        never = (self.never_wealth + capital * _NEVER_SHARE) / (1 - WORKING_RATE)
        rare = self.rare_wealth + capital * (1 - _NEVER_SHARE)
        self.never_wealth = min(never, _MAX_WEALTH)
        self.rare_wealth = min(rare * (1 - _RARE_RATE) / (1 - WORKING_RATE), _MAX_WEALTH)
        if len(self.contexts) < MIN_CONTEXTS and context not in self.contexts:
            self.contexts.append(context)
        self.proven = self.wealth * budget >= 1 and len(self.contexts) == MIN_CONTEXTS
        return self.proven

    def add_use(self) -> bool:
        """Count a call that did not fail. True if the test has nothing left to say."""
        if self.proven:
            self.recovery += _SUCCESS_POINTS
            return self.recovery >= _RECOVERED_POINTS
        self.never_wealth = 0.0
        self.rare_wealth *= _RARE_RATE / WORKING_RATE
        # Stray errors from before this use say nothing of where it fails now.
        self.contexts.clear()
        return self.rare_wealth < _NEGLIGIBLE


def contradict(contexts: list[list[int]], budget: float) -> bool:
    """Whether, of these [uses, failures], one provably fails and another provably works."""

    def fails(uses: int, failures: int) -> bool:
        return not uses and (1 - WORKING_RATE) ** failures <= budget

    def works(uses: int, failures: int) -> bool:
        return uses > failures and WORKING_RATE ** (uses - failures) <= budget

    return any(fails(*row) for row in contexts) and any(works(*row) for row in contexts)
