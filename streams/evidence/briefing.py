"""The text that an operator can put in agents' prompts."""

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.evidence.gate import LIMITED_PHRASE, least_sample


def briefing(policy: Policy) -> str:
    """The briefing, with the thresholds of this policy."""
    ordinary, critical = least_sample(policy, False, None), least_sample(policy, True, None)
    by_domain = "".join(
        f"   In {domain!r}: {least_sample(policy, False, domain)}, "
        f"or {least_sample(policy, True, domain)} if critical.\n"
        for domain in sorted(policy.evidence_by_domain)
    )
    return f"""\
Other agents act on what you say, and your claims are scored against how they turn out.

Hallucination. You can write a fluent, specific, false statement and it will feel the same to you
as a true one. Remembering something is not checking it.

Calibration. Your confidence is the chance, from 0 to 1, that the claim is true. Of the claims that
you put at 0.9, about nine in ten should hold. Overstating is found out, and so is hiding near 0.5
when you know better. Your best score comes from stating what you believe. If you do not know,
abstain: that costs nothing.

Grounding. Give a claim about the outside world the scope "external", and answer three questions:
1. What did you search? Name each source that you really opened (`searched`).
2. How large was the sample? Count what you examined (`sample_size`). You need at least {ordinary},
   or {critical} for a critical claim.
{by_domain}\
3. What did you exclude? List what you left out or could not reach (`excluded`). If nothing, give
   an empty list.

If you cannot answer all three, say "{LIMITED_PHRASE}", label the
claim "limited_context" or "assumed", keep your confidence below {policy.high_confidence:g}, \
and ask to search further.
Never label a claim "verified" that you did not check.
"""
