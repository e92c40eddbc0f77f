"""Figures and lists as reports word them."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """Only certainty is shown as 0% or 100%.

    >>> percent(0.125), percent(0.999), percent(1.0), percent(0.001)
    ('13%', '>99%', '100%', '<1%')
    """
    whole = int(share * 100 + 0.5)
    if whole == 100 and share < 1:
        return ">99%"
    return "<1%" if whole == 0 and share > 0 else f"{whole}%"


def amount(value: float) -> str:
    """A stake, which is kept in millionths. One that is not 0 never reads as 0.

    >>> amount(0.04), amount(0.000125), amount(1234567.891), amount(99.96)
    ('0.04', '0.000125', '1,234,567.89', '99.96')
    """
    return f"{value:,.{6 if abs(value) < 1 else 2}f}".rstrip("0").removesuffix(".")


def listed(names: Sequence[str], most: int = 4) -> str:
    """
    >>> listed("a"), listed("abc"), listed("abcde", 3)
    ('a', 'a, b and c', 'a, b, c and 2 more')
    """
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def label_of(code: str) -> str:
    return code.replace("_", " ").capitalize()
