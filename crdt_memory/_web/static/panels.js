// The left column: what needs a person's attention.

import { ago, count, el, figure, heading, meter, text } from "./dom.js";
import { PAGE, partyOf } from "./lists.js";
import { href, toBelief } from "./route.js";

const TERMS = ["user", "tenant", "origin", "agent"];

const list = (rows, none) => (rows.length ? rows : el("p.empty", none));
const rest = (shown, total, page) =>
  total > shown &&
  el(
    "p.empty.small.side",
    `The latest ${shown} are shown. `,
    el("a", { href: href({ page }) }, `See all ${total.toLocaleString("en")}`),
  );

export function disputeRow({ subject, predicate, support, alternatives }) {
  const sides = [...support, ...alternatives];
  const values = sides.slice(0, 3).map((side) => text(side.value, 30));
  return el(
    "a.row",
    { href: toBelief({ subject, predicate }), title: text(subject) },
    el("span.clip", el("b", text(subject, 40)), ` ${text(predicate, 40)}`),
    el(
      "span.line",
      el("span.small.grow.clip", values.length > 1 ? values.join(" vs ") : `${values} is denied`),
      sides[0] && figure(sides[0].confidence),
    ),
    meter(sides.map((side) => side.confidence)),
  );
}

export const disputesPanel = ({ beliefs, total, complete }) => [
  heading("Disputes", total.toLocaleString("en") + (complete ? "" : " so far")),
  list(beliefs.map(disputeRow), complete ? "Nobody disagrees." : "Looking…"),
  rest(beliefs.length, total, "disputes"),
];

/** What an order must name to hide this alert's writer, and no namesake in another tenant. */
export function targetOf({ kind, user, tenant, origin, agent }) {
  if (kind === "fork" || kind === "volume") return { agent };
  return user === null ? { origin, tenant } : { user, tenant };
}

export const termsOf = ({ origin, agent, claims = [], ...party }) =>
  [partyOf(party), origin, agent && `agent ${agent}`, claims.length && count(claims.length, "claim")]
    .filter(Boolean)
    .join(", ");

export const suspectOf = (alert) => termsOf(targetOf(alert));

/** Whether an order in force names all that this alert's writer writes. */
export function isQuarantined(alert, orders) {
  const target = targetOf(alert);
  const covers = (order) => TERMS.every((term) => !order[term] || order[term] === target[term]);
  return orders.some((order) => !order.claims.length && !order.since && covers(order));
}

/** How many other orders name this one's target, or part of it. */
export function overlapOf(order, orders) {
  const overlaps = (other) => {
    const both = TERMS.filter((term) => order[term] && other[term]);
    const sameClaim = other.claims.some((id) => order.claims.includes(id));
    return (both.length > 0 || sameClaim) && both.every((term) => order[term] === other[term]);
  };
  return orders.filter((other) => other.id !== order.id && overlaps(other)).length;
}

export const alertRow = (alert, orders) =>
  el(
    "a.row",
    { href: href({ page: "alert", id: alert.id }), "data-id": alert.id },
    el(
      "span.line",
      el("b.grow", text(suspectOf(alert), 120)),
      el("span.chip.alarm", text(alert.kind)),
    ),
    el(
      "span.small",
      alert.claims.length > 0 && `${count(alert.claims.length, "claim")} via ${text(alert.agent)} · `,
      isQuarantined(alert, orders) ? "quarantined" : ago(alert.since),
    ),
  );

export function alertsPanel(alerts, orders) {
  const rows = alerts.slice(-PAGE).map((alert) => alertRow(alert, orders));
  return [
    heading("Alerts", alerts.length),
    list(rows.reverse(), "No sign of poisoning."),
    rest(rows.length, alerts.length, "alerts"),
  ];
}

export function ordersPanel(orders, release) {
  const rows = orders.map((order) => {
    const others = overlapOf(order, orders);
    const nameless = TERMS.some((term) => /^#[0-9a-f]{12}$/.test(order[term]));
    return el(
      "div.row.line",
      { "data-id": order.id },
      el(
        "div.grow",
        el("p", el("b", text(termsOf(order), 120))),
        el("p.small", text(order.reason)),
        nameless && el("p.small", "Erased, or not seen here. The order is still in force."),
        others > 0 && el("p.small.caution", `${others + 1} orders name this target. Release each.`),
      ),
      el("button", { onclick: () => release(order) }, "Release…"),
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

export function lagOf({ ahead, behind, connected }) {
  if (behind === null) {
    const title = "Never compared, or the count spans other spaces. `crdt-memory drift` has it.";
    return el("span.small", { title }, "lag not shown");
  }
  const parts = [behind && `${behind} behind`, ahead && `${ahead} ahead`].filter(Boolean);
  const level = connected ? "in step" : "0 behind";
  return el("span.number", { title: "In signed entries" }, parts.join(", ") || level);
}
