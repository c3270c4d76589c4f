// Where the graph's marks go. It uses no randomness, and moves known marks as little as it can.

const GOLDEN_ANGLE = 2.39996;
const STEPS = 320;
const LABEL_DROP = 14; // A mark's words hang below it.

/**
 * Give each mark an `x` and a `y`, starting from those it has. A mark has a `width` and a `height`
 * to keep clear, and a link has `from`, `to` and a `length`. `aspect` is the canvas's.
 */
export function arrange(marks, links, aspect) {
  const unplaced = marks.filter((mark) => mark.x === undefined);
  const heat = unplaced.length > marks.length / 3 ? 1 : 0.15;
  unplaced.forEach((mark, index) => place(mark, index, links));
  const subjects = marks.filter((mark) => mark.kind === "subject");
  if (heat === 1) {
    // The skeleton first, so that no subject gets trapped among another's beliefs.
    relax(
      subjects,
      links.filter((link) => link.to.kind === "subject"),
      aspect,
      1,
    );
    for (const mark of marks) if (mark.kind !== "subject") place(mark, marks.indexOf(mark), links);
  }
  relax(marks, links, aspect, Math.min(heat, 0.5));
  for (let step = 0; step < 60; step++) separate(marks, links);
}

function place(mark, index, links) {
  const anchor = links
    .map(({ from, to }) => (to === mark ? from : from === mark ? to : null))
    .find((other) => other?.x !== undefined && other !== mark);
  const radius = anchor ? 70 : 110 * Math.sqrt(index);
  mark.x = (anchor?.x ?? 0) + radius * Math.cos(index * GOLDEN_ANGLE);
  mark.y = (anchor?.y ?? 0) + radius * Math.sin(index * GOLDEN_ANGLE);
}

function relax(marks, links, aspect, heat) {
  for (let step = 0; step < STEPS; step++) {
    const pace = heat * (1 - step / STEPS);
    eachPair(marks, (a, b) => {
      const strength = a.kind === "subject" && b.kind === "subject" ? 900 : 130;
      push(a, b, Math.min((pace * strength) / distance(a, b), 30));
    });
    for (const { from, to, length } of links) {
      push(from, to, 0.3 * pace * (length - distance(from, to)));
    }
    for (const mark of marks) {
      mark.x -= (mark.x * pace * 0.035) / aspect;
      mark.y -= mark.y * pace * 0.03 * aspect;
    }
    if (step > STEPS / 2) separate(marks, links);
  }
}

/** Move apart the marks whose labels overlap, and move beliefs off the relations' lines. */
function separate(marks, links) {
  eachPair(marks, part);
  for (const { from, to } of links) {
    if (to.kind !== "subject" || from === to) continue;
    for (const mark of marks) if (mark.kind !== "subject") stepAside(mark, from, to);
  }
}

function stepAside(mark, from, to) {
  const length = distance(from, to);
  const [ux, uy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const [x, y] = [mark.x - from.x, mark.y + LABEL_DROP - from.y];
  const [along, aside] = [x * ux + y * uy, y * ux - x * uy];
  const overlap =
    (Math.abs(uy) * mark.width + Math.abs(ux) * mark.height) / 2 + 4 - Math.abs(aside);
  if (along < 0 || along > length || overlap <= 0) return;
  const shift = 0.3 * overlap * (aside < 0 ? -1 : 1);
  mark.x -= uy * shift;
  mark.y += ux * shift;
}

function part(a, b) {
  const across = (a.width + b.width) / 2 - Math.abs(b.x - a.x);
  const down = (a.height + b.height) / 2 - Math.abs(b.y - a.y);
  if (across <= 0 || down <= 0) return;
  const axis = across < down ? "x" : "y";
  const shift = Math.min(across, down) * 0.5 * (b[axis] < a[axis] ? -1 : 1);
  a[axis] -= shift;
  b[axis] += shift;
}

function push(a, b, by) {
  const scale = by / distance(a, b);
  const [x, y] = [(b.x - a.x) * scale, (b.y - a.y) * scale];
  a.x -= x;
  a.y -= y;
  b.x += x;
  b.y += y;
}

const distance = (a, b) => Math.sqrt((b.x - a.x) ** 2 + (b.y - a.y) ** 2) || 1;

function eachPair(marks, visit) {
  for (let i = 0; i < marks.length; i++) {
    for (let j = i + 1; j < marks.length; j++) visit(marks[i], marks[j]);
  }
}
