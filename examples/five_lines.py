"""An agent states its confidence, a resolver says how it turned out, and anyone can ask."""

import bluffwatch

agent = bluffwatch.Client(peer_id="researcher")
judge = bluffwatch.Client(resolver_id="judge")

claim_id = agent.claim(0.95, "The fix passes the tests.")
judge.resolve("researcher", claim_id, False)

agent.flush()
judge.flush()
assessment = judge.assess("researcher", 0.95)
print(f"{assessment.verdict}: read its 0.95 as {assessment.calibrated_confidence:.2f}")
