// The right column: whatever was chosen, in full.

import { ago, chips, count, el, figure, heading, meter, text } from "./dom.js";
import { suspectOf } from "./panels.js";

const ITEMS_MAX = 50;

const source = ({ origin, author }) =>
  text(origin === `agent:${author}` ? author : `${origin} via ${author}`);
const said = (claim) => (claim.kind === "denial" ? "not " : "") + text(claim.value);
const leftOut = (items) =>
  items.length > ITEMS_MAX && el("p.small", `And ${items.length - ITEMS_MAX} more.`);

function top(label, open) {
  const close = el("button.link", { onclick: () => open(null), "aria-label": "Close" }, "✕");
  return el("div.line", el("span.grow.clip.muted", label), close);
}

export function activityPage(changes, open) {
  const rows = changes.map(({ kind, subject, predicate, board, claim }) => {
    const what = claim?.text ?? board ?? (subject && `${subject} ${predicate}`);
    return el(
      subject ? "button.row" : "div.row",
      { onclick: () => subject && open({ subject, predicate }) },
      el(
        "span.line",
        el("span.grow", text(what ?? "Any answer may have changed.", 160)),
        chips([kind]),
      ),
      claim && el("span.small", `${source(claim)} · ${ago(claim.written_at)}`),
    );
  });
  const none = "Changes appear here as they arrive. Choose a belief to see who says so, and why.";
  return [heading("Activity"), rows.length ? rows : el("p.muted", none)];
}

export function searchPage(query, { hits }, open) {
  const rows = hits.map((hit) => {
    const subject = hit.subject ?? hit.about[0];
    const onclick = () => subject && open({ subject, predicate: hit.predicate, centre: true });
    return el(
      subject ? "button.row" : "div.row",
      { onclick, "data-id": hit.id },
      el(
        "span.line",
        el("span.grow", text(hit.text)),
        hit.confidence !== null && figure(hit.confidence),
      ),
      el(
        "span.line",
        el("span.small.grow.clip", `${hit.kind} · ${text(hit.origin)}`),
        chips(hit.markers),
      ),
    );
  });
  return [
    top("Search", open),
    el("h2", text(query)),
    heading("Matches", hits.length),
    rows.length ? rows : el("p.muted", "Nothing matches."),
  ];
}

export function subjectPage(subject, { nodes, edges }, open) {
  const node = nodes.find((each) => each.subject === subject);
  const rows = (facts, words) =>
    facts.map((fact) =>
      el(
        "button.row.line",
        { onclick: () => open({ subject: fact.subject, predicate: fact.predicate }) },
        el("span.grow", words(fact)),
        chips(fact.markers),
        figure(fact.confidence),
      ),
    );
  const own = [...(node?.beliefs ?? []), ...edges.filter((edge) => edge.subject === subject)];
  const incoming = edges.filter((edge) => edge.value === subject && edge.subject !== subject);
  const predicate = (fact) => el("span.muted", ` ${text(fact.predicate)} `);
  return [
    top("Subject", open),
    el("h2", text(subject)),
    node?.partial && el("p.small", "It has more than is shown here. Search reaches all of it."),
    !node && el("p.muted", "Nothing is believed about it."),
    own.length > 0 && heading("Beliefs"),
    rows(own, (fact) => [predicate(fact), text(fact.value ?? "?", 120)]),
    incoming.length > 0 && heading("Related to it"),
    rows(incoming, (fact) => [text(fact.subject), predicate(fact)]),
  ];
}

/** `explanation` is null when nothing is believed any more. */
export function beliefPage({ subject, predicate }, explanation, history, open) {
  const belief = explanation?.belief;
  const sides = belief ? [...belief.support, ...belief.alternatives] : [];
  const values = belief?.support
    .slice(0, 5)
    .map((side) => text(side.value, 120))
    .join(", ");
  return [
    top(el("button.link.clip", { onclick: () => open({ subject }) }, text(subject)), open),
    el("h2", el("span.muted", `${text(predicate)} = `), values || "?"),
    belief ? el("div.wrap", chips(belief.markers)) : el("p.muted", "Nothing is believed now."),
    sides
      .slice(0, ITEMS_MAX)
      .map((side) => share(text(side.value, 80), side.confidence, side.confidence)),
    leftOut(sides),
    belief && share(el("span.muted", "uncertainty"), belief.uncertainty, null),
    belief && heading("Evidence", "weight"),
    explanation?.evidence.slice(0, ITEMS_MAX).map(evidence),
    leftOut(explanation?.evidence ?? []),
    heading("History"),
    el("div", history.toReversed().map(past)),
  ];
}

function share(label, amount, sure) {
  return el(
    "div.side",
    el("div.line", el("span.grow.clip", label), el("span.number", { sure }, amount.toFixed(2))),
    sure === null ? el("span.meter", el("i", { sure, share: amount })) : meter([amount]),
  );
}

function evidence({ claim, weight, premises, missing }) {
  const isPremise = weight === null;
  return el(
    "div.row",
    el(
      "span.line",
      isPremise
        ? el("span.grow", el("span.muted", "because "), text(claim.text))
        : el("b.grow", said(claim)),
      chips([...claim.markers, ...(claim.status === "live" ? [] : [claim.status])]),
      !isPremise && figure(weight),
    ),
    el("span.small", source(claim)),
    claim.evidence && el("q", text(claim.evidence)),
    premises.map(evidence),
    missing.length > 0 && el("span.small", `${count(missing.length, "premise")} not visible here`),
  );
}

function past(claim) {
  const live = claim.status === "live";
  return el(
    "div.past",
    el("i.dot", { sure: live ? claim.confidence : null }),
    el("div.line", el(live ? "span.grow" : "s.grow", said(claim)), chips([claim.status])),
    el("p.small", { title: claim.written_at }, `${source(claim)} · ${ago(claim.written_at)}`),
  );
}

/** `plan` is the dry run's report, once the operator has asked for one. */
export function alertPage(
  { alert, plan },
  claims,
  quarantined,
  { open, preview, quarantine, dismiss },
) {
  const suspect = text(suspectOf(alert));
  const rows = claims.map((claim) =>
    el(
      "div.row",
      el("span", text(claim.text)),
      el("span.line", el("span.small.grow.clip", source(claim)), chips([claim.status])),
    ),
  );
  const choices = el(
    "div.wrap",
    { "data-id": alert.id },
    quarantined ? chips(["quarantined"]) : el("button.danger", { onclick: preview }, "Quarantine…"),
    el("button", { onclick: dismiss }, "Dismiss as harmless"),
  );
  const confirmation =
    plan &&
    el(
      "div.row",
      el(
        "p",
        `This hides ${count(plan.hidden.length, "claim")} of ${suspect} here, and all that they write later, on every replica and in every space, until you release it.`,
      ),
      el(
        "p.small",
        plan.exposed.length
          ? `Wrote after seeing some: ${text(plan.exposed.join(", "))}`
          : "Nobody else wrote after seeing them.",
      ),
      el(
        "div.wrap",
        el("button.danger", { onclick: quarantine }, "Quarantine"),
        el("button", { onclick: () => open({ alert }) }, "Cancel"),
      ),
    );
  return [
    top(`Alert · ${text(alert.kind)}`, open),
    el("h2", suspect),
    el("p.muted.side", text(alert.reason)),
    confirmation || choices,
    heading("Evidence", alert.claims.length),
    rows,
  ];
}
