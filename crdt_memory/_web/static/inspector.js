// The pages for reading: activity, search, a subject, a note and the disputes.

import { retract } from "./belief.js";
import { ago, chips, el, figure, heading, text } from "./dom.js";
import { facts, filterBox, head, markedText, offsetOf, onePage, orNone } from "./lists.js";
import { absentAsNull, PAGE, pager, paging, partyOf, source, whole } from "./lists.js";
import { disputeRow } from "./panels.js";
import { amended, drift, href, toBelief, toSubject } from "./route.js";

export const ACTIVITY_KEPT = 30;
const HITS_MAX = 1000;
const LAYERS = ["working", "episodic", "semantic", "procedural"];

const toNote = ({ id }) => href({ page: "note", id });

export function activityPage({ activity }) {
  const rows = activity.map(({ kind, subject, predicate, board, claim }) => {
    const what = claim?.text ?? board ?? (subject && `${subject} ${predicate}`);
    const link = predicate ? toBelief({ subject, predicate }) : claim && toNote(claim);
    return el(
      link ? "a.row" : "div.row",
      link ? { href: link } : {},
      el(
        "span.line",
        el("span.grow", text(what ?? "Any answer may have changed.", 160)),
        chips([kind]),
      ),
      claim && el("span.small", `${source(claim)} · ${ago(claim.written_at)}`),
    );
  });
  const none = "Changes appear here as they arrive. Choose a belief to see who says so, and why.";
  return [
    heading("Activity", rows.length === ACTIVITY_KEPT && `latest ${ACTIVITY_KEPT}`),
    rows.length ? rows : el("p.muted", none),
  ];
}

export async function searchPage({ api }, { query = "", layer }) {
  const k = Math.min(offsetOf() + PAGE + 1, HITS_MAX);
  const { hits } = await api.get("v1/recall", { query, layer, k });
  const rows = onePage(hits).map((hit) =>
    el(
      "a.row",
      {
        href: hit.predicate ? toBelief(hit, { around: hit.subject }) : toNote(hit),
        "data-id": hit.id,
      },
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
    ),
  );
  const option = (value, label) =>
    el("option", { value, ...(value === (layer ?? "") && { selected: "" }) }, label);
  const onchange = ({ target }) => drift(amended({ layer: target.value, offset: 0 }), false);
  return [
    head("Search", text(query)),
    el(
      "select.filter",
      { "aria-label": "Layer", onchange },
      option("", "Every layer"),
      LAYERS.map((name) => option(name, name)),
    ),
    heading("Matches", "best first"),
    orNone(rows, "Nothing matches."),
    pager("matches", rows.length, null, { more: hits.length > offsetOf() + PAGE }),
    hits.length === HITS_MAX && el("p.small", "A search ends at 1,000 matches. Narrow it."),
  ];
}

export async function subjectPage({ api }, { subject }) {
  const { nodes, edges } = await api.get("v1/graph", { around: subject, depth: 1, limit: 200 });
  const node = nodes.find((each) => each.subject === subject);
  const rows = (some, words) =>
    some.map((fact) =>
      el(
        "a.row.line",
        { href: toBelief(fact) },
        el("span.grow", words(fact)),
        chips(fact.markers),
        figure(fact.confidence),
      ),
    );
  const own = [...(node?.beliefs ?? []), ...edges.filter((edge) => edge.subject === subject)];
  const incoming = edges.filter((edge) => edge.value === subject && edge.subject !== subject);
  const predicate = (fact) => el("span.muted", ` ${text(fact.predicate)} `);
  return [
    head("Subject", text(subject)),
    node?.partial && el("p.small", "It has more than is shown here. Search reaches all of it."),
    !node && el("p.muted", "Nothing is believed about it."),
    own.length > 0 && heading("Beliefs"),
    rows(own, (fact) => [predicate(fact), text(fact.value ?? "?", 120)]),
    incoming.length > 0 && heading("Related to it"),
    rows(incoming, (fact) => [text(fact.subject), predicate(fact)]),
  ];
}

export async function notePage(app, { id }) {
  const path = `v1/console/claims/${encodeURIComponent(id)}`;
  const found = await app.api.get(path).catch(absentAsNull);
  if (!found) return [head("In full", "Not here"), el("p.muted", "It is hidden, or erased.")];
  const { claim, pieces } = found;
  const about = claim.about.map((name) => [el("a", { href: toSubject(name) }, text(name)), " "]);
  return [
    head("In full", `A ${claim.kind} from ${source(claim)}`),
    el("div.wrap", chips([claim.status, ...claim.markers])),
    el("div.row", markedText(pieces), claim.evidence && el("q.whole", whole(claim.evidence))),
    facts({
      Written: new Date(claim.written_at).toLocaleString(),
      For: text(partyOf(claim)) || null,
      Layer: claim.layer,
      Thread: claim.thread && text(claim.thread),
      About: about.length ? about : null,
      Belief: claim.predicate && el("a", { href: toBelief(claim) }, text(claim.predicate)),
    }),
    app.mayWrite &&
      claim.status === "live" &&
      el("div.wrap", el("button", { onclick: () => retract(app, claim) }, "Retract…")),
  ];
}

export async function disputesPage(app) {
  const { beliefs, total, complete } = await app.api.get("v1/console/disputes", paging());
  if (!complete) app.refresh.inspector();
  return [
    head("Where sources disagree", "Disputes"),
    filterBox("Filter the disputes"),
    heading("Last written first", total.toLocaleString("en") + (complete ? "" : " so far")),
    el("div.cards", orNone(beliefs.map(disputeRow), complete ? "Nobody disagrees." : "Looking…")),
    pager("disputes", beliefs.length, total),
  ];
}
