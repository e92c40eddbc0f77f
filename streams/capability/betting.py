"""What both sequential tests share.

Each test bets against the hypothesis that the peer is honest, at odds that an honest peer makes
fair or worse. One unit of capital is paid in over all time, a little before each bet, so that a
late change is caught too. By Ville's inequality, the chance that an honest peer ever lets the
wealth reach 1/α is at most α.
"""


def instalment(bet: int) -> float:
    """The capital paid in before the bet with this number, from 1. The instalments sum to 1."""
    return 1 / (bet * (bet + 1))
