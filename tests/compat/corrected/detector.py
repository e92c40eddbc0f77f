_SPACED = "Claims are tested in their own order, and runs and repeats are passed over."
_COVERAGE = "Trust needs coverage, in each domain too."
_OVERDUE = "A claim with no deadline falls overdue too."

MIGRATED = {
    "peers.calibration.evidence": "The series is kept in marks, and its count runs on for life.",
    "peers.calibration.domains.pattern": "A domain has only the pattern that was found in it.",
    "peers.calibration.untested_share": "A resolved claim no longer waits for its deadline.",
    "claims.tested": "A resolved claim no longer waits for its deadline.",
}
CORRECTED = {
    **dict.fromkeys(("verdicts", "peers.verdicts", "peers.alerts", "peers.firing"), _SPACED),
    **{
        f"peers{part}.{name}": _SPACED
        for part in ("", ".calibration")
        for name in ("verdict", "pattern", "first_accused_after", "tested")
    },
    **{
        f"peers.calibration.{name}": _SPACED
        for name in ("clearing", "diagnoses", "log10_evidence", "strikes", "domains.pattern")
    },
    "peers.calibration.standing": _COVERAGE,
    "peers.calibration.domains.standing": _COVERAGE,
    "peers.coverage.conflicts": "A refused resolution for every peer disputes their claims.",
    "peers.coverage.overdue": _OVERDUE,
    "peers.coverage.bins.overdue": _OVERDUE,
}
