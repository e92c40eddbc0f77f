// What fires for each peer: a snapshot, kept up to date by the verdicts that follow it.

export class Alerts {
  #peers = new Map();

  constructor(snapshot = []) {
    for (const each of snapshot) this.#peers.set(each.peer_id, each);
  }

  of(peerId) {
    return this.#peers.get(peerId)?.alerts ?? [];
  }

  /** Verdicts arrive at least once, so one that is not past its peer's last is dropped. */
  apply(verdict) {
    const { peer_id, epoch, seq } = verdict;
    const last = this.#peers.get(peer_id);
    if (last && (epoch < last.epoch || (epoch === last.epoch && seq <= last.seq))) return;
    const kept = last?.epoch === epoch ? last.alerts : [];
    const alerts = kept.filter((alert) => alert.alert_id !== verdict.alert_id);
    if (verdict.status === "firing") alerts.push(verdict);
    this.#peers.set(peer_id, { epoch, seq, alerts });
  }
}
