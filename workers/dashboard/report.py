"""The dashboard and a fleet's state as one HTML file, which opens anywhere and loads nothing."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from heapq import nsmallest
from itertools import islice
from pathlib import Path

from msgspec import Raw, json, structs

from bluffwatch.schemas.reports.peers import PeerAlerts
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.dashboard import LOCKED_DOWN, static_files

# The table lists every peer. These limit the rest of the report.
DETAILED_PEERS = 200
JOURNAL_ROWS = 50
FEED_VERDICTS = 200

_STYLESHEET = re.compile(r'<link rel="stylesheet" href="dashboard/([\w.]+)">')
_IMPORT = re.compile(r'^import (\{[\w,\s]+\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
_UNKNOWN = re.compile(r"^(?:import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>bluffwatch</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<script type="application/json" id="saved">{data}</script>
<script type="module">{script}</script>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
</body>
</html>
"""


def write_report(fleet: Fleet, verdicts: Sequence[bytes], path: Path | str) -> None:
    """`verdicts` are as published, oldest first. Only the last `FEED_VERDICTS` are used."""
    files = static_files()
    style = "".join(files[name] for name in _STYLESHEET.findall(files["index.html"]))
    script = bundle(files, "saved.js")
    allowed = f"script-src {_hash_source(script)}; style-src {_hash_source(style)}; img-src data:"
    page = _PAGE.format(
        policy=f"{LOCKED_DOWN}; {allowed}",
        icon=b64encode(files["icon.svg"].encode()).decode(),
        style=style,
        script=script,
        # With no `<` left, no text can close the element or open a comment.
        data=json.encode(_saved(fleet, verdicts)).decode().replace("<", "\\u003c"),
    )
    Path(path).write_bytes(page.encode())


def _saved(fleet: Fleet, verdicts: Sequence[bytes]) -> dict[str, object]:
    peers = fleet.peers()
    firing = [_without_evidence(each) for each in fleet.alerts() if each.alerts]
    return {
        "peers": peers,
        "alerts": firing,
        "verdicts": [Raw(verdict) for verdict in verdicts[-FEED_VERDICTS:]],
        "details": [
            {
                "report": fleet.peer(peer.peer_id),
                "journal": list(islice(fleet.journal(peer.peer_id), JOURNAL_ROWS)),
            }
            for peer in nsmallest(DETAILED_PEERS, peers, lambda peer: (peer.rank, -peer.claims))
        ],
    }


def _without_evidence(peer: PeerAlerts) -> PeerAlerts:
    return structs.replace(peer, alerts=[structs.replace(a, evidence={}) for a in peer.alerts])


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def bundle(modules: Mapping[str, str], entry: str) -> str:
    """`entry` and the ES modules that it imports as one script, each in a scope of its own.

    It takes `import { a } from "./x.js";` and `export` before a declaration, and no other form.
    """
    scopes: dict[str, str] = {}

    def add(name: str) -> None:
        source = modules[name]
        for _, needed in _IMPORT.findall(source):
            if needed not in scopes:
                add(needed)
        exported = ", ".join(each for _, each in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
        if unknown := _UNKNOWN.search(body):
            raise ValueError(f"{name} cannot be bundled: {unknown[0]}")
        scopes[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exported} }};\n}})();\n'

    add(entry)
    return "const modules = {};\n" + "".join(scopes.values())
