// Alerts: all of them, one in full, and the orders that follow from them.

import { ask, saying } from "./dialog.js";
import { ago, chips, count, el, heading, text } from "./dom.js";
import { absentAsNull, facts, head, markedText, offsetOf, onePage, orNone } from "./lists.js";
import { PAGE, pager, source, whole } from "./lists.js";
import { alertRow, isQuarantined, overlapOf, suspectOf, targetOf, termsOf } from "./panels.js";
import { href } from "./route.js";

export async function alertsPage({ api, orders }) {
  const alerts = (await api.get("v1/alerts")).reverse();
  const rows = onePage(alerts).map((alert) => alertRow(alert, orders));
  return [
    head("Signs of poisoning", "Alerts"),
    heading("Newest first", alerts.length),
    el("div.cards", orNone(rows, "No sign of poisoning.")),
    pager("alerts", rows.length, alerts.length),
  ];
}

export async function alertPage(app, { id }) {
  const path = `v1/console/alerts/${encodeURIComponent(id)}`;
  const [alerts, evidence] = await Promise.all([
    app.api.get("v1/alerts"),
    app.api.get(path, { offset: offsetOf(), limit: PAGE }).catch(absentAsNull),
  ]);
  const alert = alerts.find((each) => each.id.startsWith(id));
  if (!alert || !evidence)
    return [head("Alert", "Closed"), el("p.muted", "It was dismissed, or its evidence erased.")];
  const rows = evidence.items.map(({ claim, pieces }) =>
    el(
      "div.row",
      { "data-id": claim.id },
      el(
        "span.line",
        el("span.small.grow.clip", `${source(claim)} · ${ago(claim.written_at)}`),
        chips([claim.status]),
      ),
      markedText(pieces),
      claim.evidence && el("q.whole", whole(claim.evidence)),
    ),
  );
  return [
    head(`Alert · ${text(alert.kind)}`, text(suspectOf(alert))),
    el("p.muted.side", text(alert.reason)),
    el(
      "div.line.actions",
      el("button", { onclick: () => dismiss(app, alert) }, "Dismiss as harmless…"),
      isQuarantined(alert, app.orders)
        ? chips(["quarantined"])
        : el("button.danger", { onclick: () => quarantine(app, alert) }, "Quarantine…"),
    ),
    evidence.proof.length ? proofOf(evidence.proof) : heading("Evidence", evidence.total),
    rows,
    pager("evidence", rows.length, evidence.total),
  ];
}

function proofOf(headers) {
  const cards = headers.map(({ author, space, position, time, ops_hash, header, signature }) =>
    el(
      "div.row.proof",
      facts({
        Key: el("code", author),
        Place: `position ${position} of ${text(space)}`,
        Signed: new Date(time).toLocaleString(),
        Content: el("code", el("mark", ops_hash)),
        Header: el("code", header),
        Signature: el("code", signature),
      }),
    ),
  );
  return [heading("Proof", "one key, one place, two entries"), cards];
}

function quarantine(app, alert) {
  const order = (dry_run) =>
    app.api.post("v1/quarantines", { ...targetOf(alert), dry_run, reason: `${alert.kind} alert` });
  ask(app, {
    title: `Quarantine ${text(suspectOf(alert), 80)}?`,
    verb: "Quarantine",
    danger: true,
    async preview() {
      const { hidden, exposed } = await order(true);
      const effect = `This hides ${count(hidden.length, "claim")} of ${text(suspectOf(alert))} here, and all that they write later, on every replica and in every space, until you release it.`;
      const seen = exposed.length
        ? `Wrote after seeing some: ${text(exposed.join(", "))}`
        : "Nobody else wrote after seeing them.";
      return { words: [el("p", effect), el("p.small", seen)] };
    },
    run: async () => `Quarantined ${count((await order(false)).hidden.length, "claim")}.`,
  });
}

const dismiss = (app, { id, kind }) =>
  ask(app, {
    title: "Dismiss as harmless?",
    verb: "Dismiss",
    danger: true,
    async preview() {
      const { total } = await app.api.get(`v1/console/alerts/${id}`, { limit: 1 });
      const what = total ? `This ${text(kind)} alert, on ${count(total, "claim")},` : "This alert";
      const words = `${what} closes on every replica, and its writer counts towards lessons again. It cannot be undone, but new evidence opens a new one.`;
      return { words: el("p", words), stamp: total };
    },
    async run() {
      await app.api.delete(`v1/alerts/${id}`);
      location.hash = href({ page: "alerts" });
      return "Dismissed.";
    },
  });

export function release(app, order) {
  const others = overlapOf(order, app.orders);
  const rest = `${count(others, "other order")} on this target will still be in force.`;
  ask(app, {
    title: `Release ${text(termsOf(order), 80)}?`,
    verb: "Release",
    preview: saying(others ? rest : "What this order hid counts again, on every replica."),
    async run() {
      await app.api.delete(`v1/quarantines/${order.id}`);
      return others ? `Released. ${count(others, "more order")} to release.` : "Released.";
    },
  });
}
