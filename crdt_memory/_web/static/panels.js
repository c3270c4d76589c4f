// The left column: what needs a person's attention.

import { ago, count, el, figure, heading, meter, text } from "./dom.js";

const ROWS_MAX = 50;

const list = (rows, none) => (rows.length ? rows : el("p.empty", none));

export function disputesPanel({ beliefs, total, complete }, open) {
  const rows = beliefs.map(({ subject, predicate, support, alternatives }) => {
    const sides = [...support, ...alternatives];
    const values = sides.slice(0, 3).map((side) => text(side.value, 30));
    return el(
      "button.row",
      { onclick: () => open({ subject, predicate }), title: text(subject) },
      el("span.clip", el("b", text(subject, 40)), ` ${text(predicate, 40)}`),
      el(
        "span.line",
        el("span.small.grow.clip", values.length > 1 ? values.join(" vs ") : `${values} is denied`),
        sides[0] && figure(sides[0].confidence),
      ),
      meter(sides.map((side) => side.confidence)),
    );
  });
  return [
    heading("Disputes", total.toLocaleString("en") + (complete ? "" : " so far")),
    list(rows, complete ? "Nobody disagrees." : "Looking…"),
    total > rows.length && el("p.empty.small", `The latest ${rows.length} are shown.`),
  ];
}

export const suspectOf = (alert) => (alert.user === null ? alert.origin : `user ${alert.user}`);

/** Whether an order in force names all that this alert's writer writes. */
export const isQuarantined = (alert, orders) =>
  orders.some(({ claims, agent, since, user, origin }) => {
    const [wantedUser, wantedOrigin] =
      alert.user === null ? [null, alert.origin] : [alert.user, null];
    return !claims.length && !agent && !since && user === wantedUser && origin === wantedOrigin;
  });

export function alertsPanel(alerts, orders, open) {
  const rows = alerts
    .slice(-ROWS_MAX)
    .reverse()
    .map((alert) =>
      el(
        "button.row",
        { onclick: () => open({ alert }), "data-id": alert.id },
        el(
          "span.line",
          el("b.grow.clip", text(suspectOf(alert))),
          el("span.chip.alarm", text(alert.kind)),
        ),
        el(
          "span.small",
          `${count(alert.claims.length, "claim")} via ${text(alert.agent)} · `,
          isQuarantined(alert, orders) ? "quarantined" : ago(alert.since),
        ),
      ),
    );
  return [heading("Alerts", alerts.length), list(rows, "No sign of poisoning.")];
}

export function ordersPanel(orders, release) {
  const rows = orders.map((order) => {
    const terms = [
      order.user && `user ${order.user}`,
      order.origin,
      order.agent && `agent ${order.agent}`,
      order.claims.length && count(order.claims.length, "claim"),
    ];
    return el(
      "div.row.line",
      { "data-id": order.id },
      el(
        "div.grow",
        el("p.clip", el("b", text(terms.filter(Boolean).join(", ")))),
        el("p.small", text(order.reason)),
      ),
      el("button", { onclick: () => release(order) }, "Release"),
    );
  });
  return rows.length ? [heading("Quarantined", orders.length), rows] : [];
}

export function peersPanel(peers) {
  const rows = peers.map((peer) => {
    const tone = !peer.connected ? "bad" : peer.behind || peer.ahead ? "warn" : "good";
    const heard = peer.last_heard ? `last heard ${ago(peer.last_heard)}` : "never heard";
    return el(
      `div.row.plain.${tone}`,
      el("span.line", el("i.dot"), el("b.grow.clip", text(peer.name)), lagOf(peer)),
      !peer.connected &&
        el("span.small", ["Not connected", heard, peer.error].filter(Boolean).join(" · ")),
    );
  });
  const connected = peers.filter((peer) => peer.connected).length;
  return [
    heading("Peers", peers.length ? `${connected} of ${peers.length}` : ""),
    list(rows, "This replica has met no peer."),
  ];
}

function lagOf({ ahead, behind, connected }) {
  if (behind === null) {
    const title = "Never compared, or the count spans other spaces. `crdt-memory drift` has it.";
    return el("span.small", { title }, "lag not shown");
  }
  const parts = [behind && `${behind} behind`, ahead && `${ahead} ahead`].filter(Boolean);
  const level = connected ? "in step" : "0 behind";
  return el("span.number", { title: "In signed entries" }, parts.join(", ") || level);
}
