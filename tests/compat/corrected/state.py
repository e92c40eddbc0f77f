CORRECTED = {
    "*.epoch": "Verdicts that this release's fold gives carry its epoch.",
    "peers.turns": "It lists the operator's acts of every type.",
}
