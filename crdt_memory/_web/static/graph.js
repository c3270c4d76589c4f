// Drawing a neighbourhood: subjects, the beliefs that hang from them, and their relations.

import { byId, svg, text } from "./dom.js";
import { arrange } from "./layout.js";

const BELIEFS_DRAWN = 44; // More would make the labels too small to read.
const SUBJECT_RADIUS = 16;
const GLIDE_MILLISECONDS = matchMedia("(prefers-reduced-motion)").matches ? 1 : 450;

const keyOf = (subject, predicate = null) => JSON.stringify([subject, predicate]);
const sureOf = ({ value, confidence }) => (value === null && !confidence ? null : confidence);

export class GraphView {
  #marks = new Map();
  #links = [];
  #shape = "";
  #drawn = "";
  #box = null;
  #frame = 0;

  /** `open` is called with the subject, or the subject and predicate, that was clicked. */
  constructor(open) {
    this.open = open;
  }

  /** Where not every belief fits, those that `changes` name come first, then the disputed. */
  draw(graph, changes = []) {
    const drawn = JSON.stringify(graph);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const before = this.#marks;
    const parts = () => [...this.#marks.values(), ...this.#links];
    const focused = parts().find((part) => part.element === document.activeElement);
    this.#marks = marksOf(graph, new Set(changes.map((c) => keyOf(c.subject, c.predicate))));
    this.#links = linksOf(graph, this.#marks);
    const marks = [...this.#marks.values()];
    for (const mark of marks) {
      const old = before.get(mark.key);
      Object.assign(mark, { x: old?.x, y: old?.y, now: old?.now, element: this.#markOf(mark) });
      const changed = mark.fact?.confidence !== old?.fact?.confidence || mark.label !== old?.label;
      mark.element.classList.toggle("fresh", before.size > 0 && changed);
    }
    for (const link of this.#links) link.element = this.#linkOf(link);
    byId("nodes").replaceChildren(...marks.map((mark) => mark.element));
    byId("edges").replaceChildren(...this.#links.map((link) => link.element));
    if (focused) (parts().find(({ key }) => key === focused.key)?.element ?? byId("stage")).focus();
    byId("nothing").hidden = marks.length > 0;
    this.highlight(this.chosen);
    this.#settle(marks);
  }

  shows(subject) {
    return this.#marks.has(keyOf(subject));
  }

  highlight(chosen) {
    this.chosen = chosen;
    const key = chosen?.subject && keyOf(chosen.subject, chosen.predicate);
    for (const part of [...this.#marks.values(), ...this.#links]) {
      part.element.classList.toggle("chosen", part.key === key);
    }
  }

  #settle(marks) {
    const { width, height } = byId("graph").getBoundingClientRect();
    const ends = this.#links.map(({ from, to }) => from.key + to.key);
    const shape = [...marks.map((mark) => mark.key + mark.width), ...ends].sort().join();
    if (shape !== this.#shape) arrange(marks, this.#links, Math.min(width / height || 1, 2));
    this.#shape = shape;
    const box = boxAround(marks, width, height);
    const [oldBox, start] = [this.#box ?? box, performance.now()];
    const origins = marks.map((mark) => mark.now ?? [mark.x, mark.y]);
    const step = () => {
      const part = 1 - (1 - Math.min((performance.now() - start) / GLIDE_MILLISECONDS, 1)) ** 3;
      const mix = (from, to) => from.map((value, axis) => value + (to[axis] - value) * part);
      marks.forEach((mark, index) => {
        mark.now = mix(origins[index], [mark.x, mark.y]);
        mark.element.setAttribute("transform", `translate(${mark.now})`);
      });
      this.#links.forEach(route);
      this.#box = mix(oldBox, box);
      byId("graph").setAttribute("viewBox", this.#box.join(" "));
      if (part < 1) this.#frame = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.#frame);
    step();
  }

  #markOf({ kind, subject, fact, label, confidence, more }) {
    if (kind === "subject") {
      return this.#button(
        ["subject"],
        { subject },
        confidence,
        text(subject),
        svg("circle.halo", { r: SUBJECT_RADIUS + 8 }),
        svg("circle.body", { r: SUBJECT_RADIUS }),
        svg("text.initial", { y: 5 }, [...label][0].toUpperCase()),
        more && [
          svg("circle.more", { cx: 14, cy: -13, r: 7 }),
          svg("text.more", { x: 14, y: -9 }, "+"),
        ],
        svg("text.name", { y: SUBJECT_RADIUS + 21 }, label),
      );
    }
    return this.#button(
      ["belief", ...fact.markers],
      fact,
      sureOf(fact),
      told(fact),
      svg("circle.halo", { r: 11 }),
      svg("circle.body", { r: 5 }),
      fact.markers.includes("disputed") && svg("circle.ring", { r: 11 }),
      svg("text.predicate", { y: 24 }, text(fact.predicate, 18)),
      svg("text", { y: 37 }, label),
    );
  }

  #linkOf({ fact, to }) {
    if (!fact) return svg("g.tether", { sure: sureOf(to.fact) }, svg("path.wire"));
    return this.#button(
      ["relation", ...fact.markers],
      fact,
      fact.confidence,
      told(fact),
      svg("path.wire"),
      svg("path.head", { d: "M0 0l-9 4v-8z" }),
      svg("text.predicate", { y: 4 }, text(fact.predicate, 18)),
    );
  }

  #button(classes, { subject, predicate }, sure, title, ...parts) {
    const onclick = () => this.open({ subject, predicate });
    const onkeydown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      onclick();
    };
    const options = { role: "button", tabindex: 0, sure, onclick, onkeydown };
    return svg(["g", ...classes].join("."), options, parts, svg("title", title));
  }
}

function told({ subject, predicate, value, confidence, markers }) {
  const said = `${text(subject)} ${text(predicate)} = ${text(value ?? "?")}`;
  return [`${said} (${confidence.toFixed(2)})`, ...markers].join(", ");
}

function marksOf({ nodes, edges }, changed) {
  const marks = new Map();
  const add = (mark) => marks.set(mark.key, mark);
  const share = Math.min(Math.floor(BELIEFS_DRAWN / nodes.length), 8);
  for (const { subject, beliefs, partial } of nodes) {
    const rank = (fact) =>
      2 * changed.has(keyOf(subject, fact.predicate)) + fact.markers.includes("disputed");
    const room = subject === nodes[0].subject ? 10 : share; // The first is the centre.
    const shown = beliefs.toSorted((a, b) => rank(b) - rank(a)).slice(0, room);
    const own = beliefs.filter((fact) => fact.value !== null);
    const facts = own.length ? own : edges.filter((e) => [e.subject, e.value].includes(subject));
    const total = facts.reduce((sum, fact) => sum + fact.confidence, 0);
    const label = text(subject, 22);
    add({
      kind: "subject",
      key: keyOf(subject),
      subject,
      label,
      confidence: facts.length ? total / facts.length : null,
      more: partial || shown.length < beliefs.length,
      width: Math.max(label.length * 8.5, 50) + 12,
      height: 74,
    });
    for (const fact of shown) {
      const label = text(fact.value ?? "?", 20);
      const letters = Math.max(label.length, Math.min(fact.predicate.length, 18));
      const key = keyOf(subject, fact.predicate);
      add({ kind: "belief", key, subject, fact, label, width: letters * 6.4 + 14, height: 58 });
    }
  }
  return marks;
}

function linksOf({ edges }, marks) {
  const tethers = [...marks.values()]
    .filter((mark) => mark.kind === "belief")
    .map((mark) => ({ from: marks.get(keyOf(mark.subject)), to: mark, length: 62 }));
  const parallel = new Map();
  const relations = edges.map((fact) => {
    const pair = JSON.stringify([fact.subject, fact.value].sort());
    parallel.set(pair, (parallel.get(pair) ?? -1) + 1);
    return {
      fact,
      key: keyOf(fact.subject, fact.predicate),
      from: marks.get(keyOf(fact.subject)),
      to: marks.get(keyOf(fact.value)),
      length: 165,
      bend: 44 * parallel.get(pair), // Two relations between one pair must not hide each other.
    };
  });
  return [...tethers, ...relations];
}

function route({ from, to, bend, element }) {
  const [wire, head, label] = element.children;
  const [[x1, y1], [x2, y2]] = [from.now, to.now];
  if (!head) return wire.setAttribute("d", `M${x1} ${y1}L${x2} ${y2}`);
  const normal = Math.atan2(y2 - y1, x2 - x1) - Math.PI / 2;
  const swing = from === to ? 110 + bend : bend;
  const cx = (x1 + x2) / 2 + swing * Math.cos(normal);
  const cy = (y1 + y2) / 2 + swing * Math.sin(normal);
  const angle = Math.atan2(y2 - cy, x2 - cx);
  const gap = SUBJECT_RADIUS + 4;
  const [x, y] = [x2 - gap * Math.cos(angle), y2 - gap * Math.sin(angle)];
  wire.setAttribute("d", `M${x1} ${y1}Q${cx} ${cy} ${x} ${y}`);
  head.setAttribute("transform", `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`);
  label.setAttribute("transform", `translate(${(x1 + x2) / 4 + cx / 2} ${(y1 + y2) / 4 + cy / 2})`);
}

/** A view box that holds every mark, and magnifies a small graph only a little. */
function boxAround(marks, width, height) {
  const span = (axis, size, least) => {
    const edges = marks.flatMap((mark) => [
      mark[axis] - mark[size] / 2,
      mark[axis] + mark[size] / 2,
    ]);
    const [low, high] = marks.length ? [Math.min(...edges), Math.max(...edges)] : [0, 0];
    const length = Math.max(high - low + 30, least / 1.25);
    return [(low + high - length) / 2, length];
  };
  const [[x, across], [y, down]] = [span("x", "width", width), span("y", "height", height)];
  return [x, y + 12, across, down]; // Labels hang below their marks.
}
