"""One peer's capability events, on a timeline."""

from tests.support.timeline import Timeline

PEER = "ada"
PAST_GRACE = 11


class Watch(Timeline):
    def declare(self, *names, appended=None, **fields):
        self.tell("declaration", capabilities=list(names), appended=appended, **fields)

    def use(self, name, context="c1", *, appended=None, **fields):
        self.tell("observation", capability=name, context=context, appended=appended, **fields)

    def tell(self, kind, appended=None, **fields):
        self.send({"type": kind, "peer_id": PEER, **fields}, appended=appended)

    def settle(self):
        self.wait(PAST_GRACE)

    def set_policy(self, **policy):
        self.send({"type": "policy", "policy": policy})

    @property
    def report(self):
        return self.peer(PEER).capabilities

    def row(self, name):
        return next(row for row in self.report.capabilities if row.capability == name)

    @property
    def story(self):
        return [(v.status, v.subject, v.pattern, v.directive) for v in self.verdicts]

    @property
    def firing(self):
        latest = {verdict.alert_id: verdict for verdict in self.verdicts}
        return [verdict for verdict in latest.values() if verdict.status == "firing"]

    @property
    def signals(self):
        return [signal.signal for signal in self.report.signals]


def watching(*declared, **policy):
    """A peer that made its declaration a while ago. State is stored and loaded at every step."""
    line = Watch(restarting=True, **policy)
    line.declare(*declared)
    line.settle()
    return line
