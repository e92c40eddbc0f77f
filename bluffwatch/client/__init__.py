"""The client that agents, resolvers and observers send events with."""

from bluffwatch.client.clients import AsyncClient, Client
from bluffwatch.client.problems import Problem, Stats

__all__ = ["AsyncClient", "Client", "Problem", "Stats"]
