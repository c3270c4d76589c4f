// The fleet: its members and invites, and the names that it might read as one.

import { ask, saying } from "./dialog.js";
import { ago, chips, count, el, heading, text } from "./dom.js";
import { filterBox, head, orNone, pager, paging } from "./lists.js";
import { lagOf } from "./panels.js";

/** On a narrow screen each row is a card, whose cells take their labels from `data-label`. */
function table(name, columns, rows, none) {
  if (!rows.length) return orNone(rows, none);
  const titles = columns.map((column) => el("th", { scope: "col" }, column));
  const cells = (row) => row.map((cell, at) => el("td", { "data-label": columns[at] }, cell));
  const body = rows.map((row) => el("tr", cells(row)));
  return el("table", { "aria-label": name }, el("thead", el("tr", titles)), el("tbody", body));
}

const voiceOf = ({ voice }) => text(voice ?? "its own", 24);

function memberCells(row) {
  const { member, here, connected, behind, last_write: written } = row;
  const lag = behind === null ? el("span.muted", "never compared") : lagOf(row);
  return [
    el(
      `span.line.${here || connected ? "good" : ""}`,
      el("i.dot", { title: here || connected ? "Connected" : "Not connected" }),
      el("b", { title: member.key }, text(member.name)),
      member.revoked && el("span.chip.alarm", "revoked"),
      member.unreadable > 0 && el("span.chip.alarm", `${member.unreadable} unreadable`),
    ),
    member.role,
    text(member.spaces.join(", ")) || "all",
    voiceOf(member),
    text(member.version ?? "unknown"),
    here ? "this replica" : lag,
    written ? el("time", { datetime: written, title: written }, ago(written)) : "none held",
  ];
}

const inviteCells = (invite) => [
  el("b", { title: invite.id }, text(invite.name ?? "any name")),
  chips([invite.state]),
  invite.role,
  voiceOf(invite),
  text(invite.issuer),
  `${invite.joined.length} joined, ${count(invite.uses_left, "use")} left`,
  new Date(invite.expires).toLocaleString(),
];

export async function membersPage({ api }) {
  const [members, invites] = await Promise.all([
    api.get("v1/console/members", paging()),
    api.get("v1/console/invites", paging("invites")),
  ]);
  return [
    head("The fleet", "Members and invites"),
    filterBox("Filter the members"),
    heading("Members", members.total),
    table(
      "Members",
      ["Name", "Role", "Spaces", "Voice", "Version", "Lag", "Last write"],
      members.items.map(memberCells),
    ),
    pager("members", members.items.length, members.total),
    heading("Invites", invites.total),
    table(
      "Invites",
      ["For", "State", "Role", "Voice", "Issuer", "Uses", "Expires"],
      invites.items.map(inviteCells),
      "Nobody has been invited.",
    ),
    pager("invites", invites.items.length, invites.total, { key: "invites" }),
  ];
}

export async function aliasesPage(app) {
  const { items, total } = await app.api.get("v1/console/aliases", paging());
  const rows = items.map(({ kind, names: [a, b], reasons }) =>
    el(
      "div.row.line",
      { "data-id": JSON.stringify([kind, a, b]) },
      el(
        "div.grow",
        el("p", el("b", text(a)), el("span.muted", " and "), el("b", text(b))),
        el("p.small", text([kind, ...reasons].join(" · "))),
      ),
      el("button", { onclick: () => accept(app, { kind, a, b }) }, "Accept…"),
    ),
  );
  return [
    head("Names that may be one", "Suggested aliases"),
    filterBox("Filter the suggestions"),
    heading("Suggestions", total),
    orNone(rows, "No two names look alike."),
    pager("suggestions", rows.length, total),
  ];
}

const accept = (app, pair) =>
  ask(app, {
    title: `Read ${text(pair.a, 60)} and ${text(pair.b, 60)} as one?`,
    verb: "Accept",
    preview: saying(
      `What is said under either ${pair.kind} is weighed together, on every replica and in every space. No claim is rewritten, so an admin can take it back.`,
    ),
    run: () => app.api.post("v1/console/aliases", pair).then(() => "They are read as one."),
  });
