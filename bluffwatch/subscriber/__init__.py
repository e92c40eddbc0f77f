"""Verdicts for programs that act on them."""

from bluffwatch.subscriber.subscribers import AsyncSubscriber, Subscriber

__all__ = ["AsyncSubscriber", "Subscriber"]
