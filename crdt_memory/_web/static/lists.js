// What the pages share: a head, a filter, a pager, and a text in full.

import { el, text } from "./dom.js";
import { amended, drift, href, route } from "./route.js";

export const PAGE = 20;

export const offsetOf = (key = "offset") => Math.max(Number.parseInt(route()[key]) || 0, 0);
export const paging = (key) => ({ contains: route().filter, offset: offsetOf(key), limit: PAGE });
export const onePage = (rows, key) => rows.slice(offsetOf(key), offsetOf(key) + PAGE);

export const head = (label, ...title) => [
  el(
    "div.line.head",
    el("span.grow.clip.muted", label),
    el("a.close", { href: href({}), "aria-label": "Close" }, "✕"),
  ),
  el("h2", { tabindex: -1 }, title),
];

export const filterBox = (label) =>
  el("input.filter", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: route().filter ?? "",
    oninput: ({ target }) => drift(amended({ filter: target.value, offset: 0, invites: 0 })),
  });

/** `total` is null where only `more` is known. A list that fits on one page has no pager. */
export function pager(name, shown, total, { key = "offset", more } = {}) {
  const offset = offsetOf(key);
  more ??= offset + shown < total;
  if (!offset && !more) return null;
  const step = (label, to) =>
    el("a.button", { href: amended({ [key]: to }), "data-id": label }, label);
  const range = shown ? `${offset + 1}–${offset + shown}` : "None here";
  return el(
    "nav.line.pager",
    { "aria-label": `Pages of ${name}` },
    el("span.small.grow", total === null ? range : `${range} of ${total.toLocaleString("en")}`),
    offset > 0 && step("Previous", shown ? Math.max(offset - PAGE, 0) : 0),
    more && step("Next", offset + PAGE),
  );
}

export const orNone = (rows, none) =>
  rows.length ? rows : el("p.muted.side", route().filter ? "Nothing matches the filter." : none);

export const whole = (value) => text(value, Infinity);

export const markedText = (pieces) =>
  el(
    "p.whole",
    pieces.map((piece) => el(piece.marked ? "mark" : "span", whole(piece.text))),
  );

/** Labelled values. One that is null is left out. */
export const facts = (pairs) =>
  el(
    "dl.facts",
    Object.entries(pairs).map(
      ([name, value]) => value != null && el("div", el("dt", name), el("dd", value)),
    ),
  );

export const source = ({ origin, author }) =>
  text(origin === `agent:${author}` ? author : `${origin} via ${author}`);

export const partyOf = ({ user, tenant }) =>
  [user && `user ${user}`, tenant && `tenant ${tenant}`].filter(Boolean).join(" in ");

export function absentAsNull(error) {
  if (error.status === 404) return null;
  throw error;
}
