// One belief: its sides, who says so, its history, and putting it right.

import { ask, saying } from "./dialog.js";
import { ago, chips, count, el, figure, heading, meter, text } from "./dom.js";
import { absentAsNull, filterBox, head, onePage, orNone } from "./lists.js";
import { pager, paging, source } from "./lists.js";
import { href, toSubject } from "./route.js";

const VALUES_IN_TITLE = 5;

const said = (claim) => (claim.kind === "denial" ? "not " : "") + text(claim.value);

export async function beliefPage(app, { subject, predicate }) {
  const slot = { subject, predicate };
  const [explanation, history] = await Promise.all([
    app.api.get("v1/explain", slot).catch(absentAsNull),
    app.api.get("v1/console/history", { ...slot, ...paging() }),
  ]);
  const held = explanation?.belief.support ?? [];
  const values = held.slice(0, VALUES_IN_TITLE).map((side) => text(side.value, 120));
  if (held.length > values.length) values.push(`and ${held.length - values.length} more`);
  return [
    head(
      el("a", { href: toSubject(subject) }, text(subject)),
      el("span.muted", `${text(predicate)} = `),
      values.join(", ") || "?",
    ),
    explanation ? current(app, slot, explanation) : el("p.muted", "Nothing is believed now."),
    heading("History", history.total),
    filterBox("Filter the history"),
    el("div.history", orNone(history.items.map(past), "Nothing was ever said.")),
    pager("history", history.items.length, history.total),
  ];
}

function current(app, slot, { belief, evidence }) {
  const sides = [...belief.support, ...belief.alternatives];
  const disputed = belief.markers.includes("disputed");
  const agreeing = new Set(belief.support.flatMap((side) => side.claims));
  const dissents = ({ claim }) => claim.kind === "denial" || !agreeing.has(claim.id);
  const ranked = evidence.toSorted((a, b) => dissents(b) - dissents(a));
  const button = (label, onclick) => app.mayWrite && el("button", { onclick }, label);
  const actOn = (side) => {
    const upholds = ({ claim }) => claim.kind !== "denial" && side.claims.includes(claim.id);
    const claim = evidence.find(upholds)?.claim;
    if (claim && disputed && belief.support.length <= 1)
      return button("Settle…", () => settle(app, slot, claim));
    return claim && agreeing.has(claim.id) && button("Confirm…", () => confirm(app, claim));
  };
  const [shownSides, shown] = [onePage(sides, "values"), onePage(ranked, "sources")];
  return [
    el("div.wrap", chips(belief.markers)),
    shownSides.map((side) =>
      share(text(side.value, 80), side.confidence, side.confidence, actOn(side)),
    ),
    pager("values", shownSides.length, sides.length, { key: "values" }),
    share("uncertainty", belief.uncertainty, null),
    el(
      "div.wrap.actions",
      button("Correct…", () => correct(app, slot, belief)),
      evidence.length > 0 && button("Retract all…", () => retractAll(app, slot)),
    ),
    heading("Evidence", "weight"),
    el(
      "div.evidence",
      shown.map((each) =>
        evidenceRow(each, [
          dissents(each) && el("span.chip.disputed", "dissents"),
          button("Retract…", () => retract(app, each.claim)),
        ]),
      ),
    ),
    pager("evidence", shown.length, ranked.length, { key: "sources" }),
  ];
}

function share(label, amount, sure, action) {
  return el(
    "div.side",
    { "data-id": label },
    el(
      "div.line",
      el(sure === null ? "span.grow.clip.muted" : "span.grow.clip", label),
      action,
      el("span.number", { sure }, amount.toFixed(2)),
    ),
    sure === null ? el("span.meter", el("i", { sure, share: amount })) : meter([amount]),
  );
}

function evidenceRow({ claim, weight, premises, missing }, extras) {
  const isPremise = weight === null;
  const link = el("a", { href: href({ page: "note", id: claim.id }) }, source(claim));
  return el(
    "div.row",
    { "data-id": claim.id },
    el(
      "span.line",
      isPremise
        ? el("span.grow", el("span.muted", "because "), text(claim.text))
        : el("b.grow", said(claim)),
      chips([...claim.markers, ...(claim.status === "live" ? [] : [claim.status])]),
      !isPremise && figure(weight),
    ),
    el("span.line", el("span.small.grow", link), extras),
    claim.evidence && el("q", text(claim.evidence)),
    premises.map((premise) => evidenceRow(premise)),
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

/** A preview of the claims that an action sets aside. */
const affected = (app, slot, sentence) => async () => {
  const explanation = await app.api.get("v1/explain", slot).catch(absentAsNull);
  const claims = explanation?.evidence.map(({ claim }) => claim) ?? [];
  const rows = claims.map((claim) => el("li", el("b", said(claim)), ` · ${source(claim)}`));
  return { words: [el("p", sentence), el("ul", rows)], stamp: claims.map(({ id }) => id) };
};

/** A write can be outranked, or wait for a quorum, so say what is believed after it. */
async function outcome(app, done, { subject, predicate, status }) {
  const [belief] = await app.api.get("v1/beliefs", { subject, predicate });
  if (status !== "live") return `Written, but it is ${status}, and so changes nothing yet.`;
  return belief?.markers.includes("disputed") ? "Written, but it is still disputed." : done;
}

const vouch = async (app, claim, settle, done) =>
  outcome(app, done, await app.api.post("v1/console/confirmations", { claim: claim.id, settle }));

const settle = (app, slot, claim) =>
  ask(app, {
    title: `Settle on ${text(claim.value, 80)}?`,
    verb: "Settle",
    preview: affected(app, slot, "It is recorded as confirmed, in place of these claims:"),
    run: () => vouch(app, claim, true, "Settled."),
  });

const confirm = (app, claim) =>
  ask(app, {
    title: `Confirm ${text(claim.value, 80)}?`,
    verb: "Confirm",
    preview: saying("This adds your word for it, marked as confirmed. Other sources' claims stay."),
    run: () => vouch(app, claim, false, "Confirmed."),
  });

function correct(app, slot, { value: old, markers: held }) {
  const markers = held.filter((marker) => marker === "constraint");
  const checked = old !== null && typeof old !== "string" ? { checked: "" } : {};
  ask(app, {
    title: `Correct ${text(slot.subject, 60)} ${text(slot.predicate, 60)}`,
    verb: "Correct",
    preview: affected(app, slot, "The new value takes the place of these claims:"),
    fields: [
      el("label", "New value", el("input", { name: "value", required: "", autocomplete: "off" })),
      el("label.line", el("input", { type: "checkbox", name: "json", ...checked }), "Read as JSON"),
    ],
    async run({ value, json }) {
      if (json) JSON.parse(value); // Only checked: parsing would round a long number.
      const rest = JSON.stringify({ ...slot, verb: "revise", confidence: 0.95, markers }).slice(1);
      const body = `{"value":${json ? value : JSON.stringify(value)},${rest}`;
      return outcome(app, "Corrected.", await app.api.post("v1/claims", body));
    },
  });
}

export const retract = (app, claim) =>
  ask(app, {
    title: `Retract this ${claim.kind}?`,
    verb: "Retract",
    danger: true,
    preview: saying(`“${text(claim.text)}” stops counting. It stays in the history.`),
    run: () => app.api.delete(`v1/claims/${claim.id}`).then(() => "Retracted."),
  });

function retractAll(app, slot) {
  const look = affected(app, slot, "These claims stop counting. They stay in the history.");
  let seen;
  ask(app, {
    title: `Retract ${text(slot.subject, 60)} ${text(slot.predicate, 60)}?`,
    verb: "Retract",
    danger: true,
    preview: async () => (seen = await look()),
    async run() {
      const ids = seen.stamp;
      for (const id of ids) await app.api.delete(`v1/claims/${id}`);
      return `Retracted ${count(ids.length, "claim")}.`;
    },
  });
}
