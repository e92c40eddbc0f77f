"""The results that today's code gives otherwise than 0.1.0 did, each with its reason.

Every module here has a `CORRECTED` that maps a path to the reason. A path names a field of a
reading, with list positions left out: `peers.calibration.interval` or `claims.tested`. It covers
all below it, and `*` matches any text. `verdicts` is what was published.

A module may also have `MIGRATED`, for fields that differ even when stored state is only opened.
"""

from importlib import import_module
from pkgutil import iter_modules


def _listed(name):
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return {path: why for each in modules for path, why in getattr(each, name, {}).items()}


MIGRATED = _listed("MIGRATED")
CORRECTED = MIGRATED | _listed("CORRECTED")


def corrected_since(release):
    """Nothing has been corrected since any later release."""
    return CORRECTED if release.name == "0.1.0" else {}
