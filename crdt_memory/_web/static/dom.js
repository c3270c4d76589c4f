// Building elements. Stored text only ever becomes a text node, and the CSP forbids the other ways.

export const byId = (id) => document.getElementById(id);

/** el("p.small", {title: "…", onclick() {}}, "text", child, [children]); the options are optional. */
export const el = (name, ...rest) => build("http://www.w3.org/1999/xhtml", name, rest);
export const svg = (name, ...rest) => build("http://www.w3.org/2000/svg", name, rest);

function build(namespace, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes.filter(Boolean));
  const options = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(options)) {
    if (key === "sure") element.style.setProperty("--sure", colourOf(value));
    else if (key === "share") element.style.width = `${100 * value}%`;
    else if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Bring a panel's content up to date in place, so that the focus, typing and a click survive. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const next = element.cloneNode();
  next.append(...present(children));
  patchChildren(element, next);
  if (!focused || focused === document.activeElement) return;
  (focused.isConnected ? focused : element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** A node is kept only for one that means the same: the focus must not pass to another action. */
function identityOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const label = node.localName === "button" ? node.textContent : node.classList[0];
  return [node.nodeName, label, node.dataset.id ?? node.getAttribute("href")].join();
}

function patchChildren(parent, next) {
  const spare = Map.groupBy(parent.childNodes, identityOf);
  const pairs = [...next.childNodes].map((node) => [spare.get(identityOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const [old, node] of pairs) {
    if (old) patch(old, node);
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? node, place);
  }
}

function patch(old, node) {
  if (!(old instanceof Element)) return old.data === node.data || (old.data = node.data);
  for (const state of ["value", "checked"]) {
    const changed = old.getAttribute(state) !== node.getAttribute(state);
    if (changed && old !== document.activeElement) old[state] = node[state];
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value; // The CSP forbids setting the attribute.
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  patchChildren(old, node);
}

export function colourOf(confidence) {
  if (confidence === null) return "var(--muted)";
  const [from, to, start] = confidence < 0.65 ? ["low", "middle", 0.3] : ["middle", "high", 0.65];
  const part = Math.min(Math.max((confidence - start) / 0.35, 0), 1);
  return `color-mix(in oklab, var(--${to}) ${Math.round(100 * part)}%, var(--${from}))`;
}

/** Any stored value as short text, with no character that could reorder the words around it. */
export function text(value, most = 400) {
  const whole = typeof value === "string" ? value : JSON.stringify(value);
  const letters = [...whole.slice(0, 2 * most + 2)];
  const short = letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : whole;
  return short.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

export const count = (n, noun, plural = `${noun}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds < -60) return new Date(time).toLocaleString();
  for (const [unit, size] of [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ]) {
    if (seconds >= size) return `${count(Math.floor(seconds / size), unit)} ago`;
  }
  return "just now";
}

export const chips = (words) => words.map((word) => el(`span.chip.${word}`, word));
export const figure = (confidence) =>
  el("span.number", { sure: confidence }, confidence.toFixed(2));
export const heading = (title, note) => el("h3", title, el("span", note));
export const meter = (shares) =>
  el(
    "span.meter",
    shares.map((share) => el("i", { sure: share, share })),
  );

let toastTimer;

export function toast(message, tone = "bad") {
  Object.assign(byId("toast"), { textContent: text(message, 600), className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 6000);
}
