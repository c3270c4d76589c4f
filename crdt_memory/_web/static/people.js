// All that is held of a user or a tenant: looking it up, exporting it and erasing it.

import { ask } from "./dialog.js";
import { ago, chips, count, el, heading, text } from "./dom.js";
import { filterBox, head, orNone, pager, paging, partyOf, source, whole } from "./lists.js";
import { drift, href } from "./route.js";

const MENTIONS_SHOWN = 5;

export async function peoplePage(app, place) {
  const { user, tenant, all_tenants } = place;
  const top = [head("All that is held", "Users and tenants"), lookUp(place)];
  if (!user && !tenant) return [top, app.erasure && aftermath(app.erasure)];
  const whose = { user, tenant, all_tenants, all_users: user ? null : true };
  const name = text(partyOf(place)) + (all_tenants ? " in every tenant" : "");
  let held;
  try {
    held = await app.api.get("v1/console/records", { ...whose, ...paging() });
  } catch (error) {
    if (error.status !== 400) throw error;
    return [top, el("p.problem.side", { role: "alert" }, error.message)];
  }
  return [
    top,
    el("h3.name", name, el("span", count(held.total, "record"))),
    el(
      "div.line.tools",
      filterBox("Filter the records"),
      el("button", { onclick: () => app.attempt("export", () => save(app, whose)) }, "Export"),
      el("button.danger", { onclick: () => erase(app, whose, name) }, "Erase…"),
    ),
    orNone(held.items.map(recordRow), "Nothing is held under this name. Check its spelling."),
    pager("records", held.items.length, held.total),
  ];
}

function lookUp({ user = "", tenant = "", all_tenants }) {
  const field = (label, name, value) =>
    el("label", label, el("input", { name, value, autocomplete: "off" }));
  const onsubmit = (event) => {
    event.preventDefault();
    drift(href({ page: "people", ...Object.fromEntries(new FormData(event.target)) }), false);
  };
  const box = { type: "checkbox", name: "all_tenants", value: "true" };
  return el(
    "form.look-up",
    { onsubmit },
    field("User", "user", user),
    field("Tenant", "tenant", tenant),
    el("label.line", el("input", { ...box, ...(all_tenants && { checked: "" }) }), "Every tenant"),
    el("button.primary", "Look up"),
  );
}

function recordRow(record) {
  const { id, kind, subject, predicate, value, request, response, board, status } = record;
  const stated = "value" in record ? `${subject} ${predicate} = ${whole(value)}` : record.text;
  const said = request ? `${request}\n→ ${response}` : (stated ?? board ?? subject ?? kind);
  const about = [partyOf(record), source(record), record.space, ago(record.written_at)];
  return el(
    "div.row.record",
    { "data-id": id },
    el("p.whole", whole(said)),
    record.evidence && el("q.whole", whole(record.evidence)),
    el(
      "span.line",
      el("span.small.grow", text(about.filter(Boolean).join(" · "))),
      chips([kind, status].filter(Boolean)),
    ),
  );
}

async function save({ api }, whose) {
  const file = URL.createObjectURL(await api.file("v1/records", whose));
  el("a", { href: file, download: "records.json" }).click();
  setTimeout(() => URL.revokeObjectURL(file), 60_000);
}

function erase(app, whose, name) {
  ask(app, {
    title: `Erase ${name}?`,
    verb: "Erase for good",
    danger: true,
    async preview() {
      const report = await app.api.delete("v1/records", { ...whose, dry_run: true });
      const effect = `This destroys ${count(report.erased.length, "record")} in every space and on every replica, and revokes their tokens here. It cannot be undone.`;
      return { words: [el("p", effect), remains(report)], stamp: report.erased.toSorted() };
    },
    async run() {
      const report = await app.api.delete("v1/records", whose);
      drift(href({ page: "people" })); // In place of the address that holds their name.
      app.erasure = report;
      return `Erased ${count(report.erased.length, "record")}.`;
    },
  });
}

function remains({ mentions, unreadable }) {
  const hidden = mentions.length - MENTIONS_SHOWN;
  return [
    mentions.length > 0 && [
      el("p", `Others' records that mention them, and stay: ${mentions.length}`),
      el(
        "ul",
        mentions.slice(0, MENTIONS_SHOWN).map((claim) => el("li", text(claim.text, 160))),
        hidden > 0 && el("li", `and ${hidden} more`),
      ),
    ],
    unreadable.length > 0 &&
      el("p.problem", `${count(unreadable.length, "op")} cannot be read here, and may be theirs.`),
  ];
}

const aftermath = (report) => [
  heading("Last erasure", count(report.erased.length, "record")),
  el(
    "div.row",
    el(
      "p",
      report.unconfirmed.length
        ? `Not yet known to have erased them: ${whole(report.unconfirmed.join(", "))}.`
        : "No other replica is waited for.",
    ),
    !report.scrubbed && el("p.problem", "Another process still keeps the bytes in the store's log."),
    remains(report),
  ),
];
