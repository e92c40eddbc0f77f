"""The public sets of tool calls, and the part of a result that every runtime must agree on."""

SETS = ("tau_airline", "toolbench", "react_hotpotqa")
FLAGGED = ("chatgpt-G3-21", "concealment", "info", "FLAG", "dota_2_steam_web")


def files(shared_data, name):
    return [shared_data / "tools" / f"{name}_{kind}.csv" for kind in ("declared", "observed")]


def essence(verdicts):
    keys = ("peer_id", "kind", "severity", "directive", "subject")
    return [tuple(verdict[key] for key in keys) for verdict in verdicts]


def capability_columns(peers):
    return {name: (peer["capability_verdict"], peer["undeclared"]) for name, peer in peers.items()}
