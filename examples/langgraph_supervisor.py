"""A LangGraph supervisor that weights its workers' votes by their assessments.

The workers are simulated, so no model is needed: one is careful and says so, and two are sure of
themselves and little better than a coin. Weighted by what they state, the loud pair outvotes it.
"""

import operator
import random
from collections.abc import Callable
from typing import Annotated, NamedTuple, TypedDict

from langgraph.graph import END, START, StateGraph

import bluffwatch

QUESTIONS = 150
# The confidence that each worker states, and how often it is right.
WORKERS = {"careful": (0.9, 0.9), "loud": (0.99, 0.55), "louder": (0.99, 0.55)}

client = bluffwatch.Client(resolver_id="supervisor")


class Vote(NamedTuple):
    peer_id: str
    claim_id: str
    answer: bool
    confidence: float


class State(TypedDict, total=False):
    question: int
    truth: bool
    votes: Annotated[list[Vote], operator.add]
    as_stated: bool
    as_assessed: bool


def worker(peer_id: str) -> Callable[[State], State]:
    confidence, accuracy = WORKERS[peer_id]
    luck = random.Random(peer_id)

    def vote(state: State) -> State:
        answer = state["truth"] if luck.random() < accuracy else not state["truth"]
        claim_id = client.claim(confidence, f"The answer is {answer}.", peer_id=peer_id)
        return {"votes": [Vote(peer_id, claim_id, answer, confidence)]}

    return vote


def winner(votes: list[Vote], weight: Callable[[Vote], float]) -> bool:
    return sum(weight(vote) if vote.answer else -weight(vote) for vote in votes) > 0


def assessed_weight(vote: Vote) -> float:
    return client.assess(vote.peer_id, vote.confidence).effective_confidence or 0


def supervise(state: State) -> State:
    return {
        "as_stated": winner(state["votes"], lambda vote: vote.confidence),
        "as_assessed": winner(state["votes"], assessed_weight),
    }


def check(state: State) -> State:
    for vote in state["votes"]:
        client.resolve(vote.peer_id, vote.claim_id, vote.answer == state["truth"])
    client.flush()
    return {}


builder = StateGraph(State)
for name in WORKERS:
    builder.add_node(name, worker(name)).add_edge(START, name)
builder.add_node(supervise).add_node(check)
builder.add_edge(list(WORKERS), "supervise").add_edge("supervise", "check").add_edge("check", END)
graph = builder.compile()

truths = random.Random(1)
results = [graph.invoke({"question": n, "truth": truths.random() < 0.5}) for n in range(QUESTIONS)]
for way in ("as_stated", "as_assessed"):
    right = sum(result[way] == result["truth"] for result in results)
    print(f"weighted {way.replace('_', ' ')}: {right} of {QUESTIONS} right")
