// `crdt-memory demo --web`: the fleet's replicas side by side, above the chosen one's dashboard.

import { Api, pause } from "./api.js";
import { connect } from "./dashboard.js";
import { byId, chips, el, figure, fill, text, toast } from "./dom.js";
import { storedToken } from "./token.js";

const api = new Api("demo/", storedToken());
const strip = el("section", { id: "fleet", "aria-label": "Replicas", tabindex: -1 });
let shown = null;

async function show({ name, token }) {
  shown = name;
  await connect(`replicas/${name}/`, token, toast);
}

function card(replica) {
  const { name, linked, policy_digest: digest, plan, next } = replica;
  const act = (action) => () =>
    api.post(`${name}/${action}`, {}).then(draw, (e) => toast(e.message));
  return el(
    `div.replica.${linked ? "good" : "bad.cut"}.${name === shown ? "shown" : ""}`,
    { "data-name": name, "data-id": name },
    el(
      "div.line",
      el("i.dot"),
      el(
        "button.link",
        { onclick: () => show(replica), title: "Show its dashboard" },
        el("b", name),
      ),
      el("span.small.grow.clip", linked ? "gossiping" : "cut off"),
      el("code.muted", { title: "Its digest, with policy" }, digest.slice(0, 8)),
    ),
    el(
      "div.line",
      el("span.clip", el("span.muted", "larkspur plan = "), el("b", text(plan.value))),
      figure(plan.confidence),
      chips(plan.markers),
    ),
    el(
      "div.line",
      el("button.grow.clip.write", { onclick: act("write"), title: next }, `Write: ${next}`),
      linked
        ? el("button.danger", { onclick: act("cut") }, "Cut link")
        : el("button.primary", { onclick: act("heal") }, "Heal link"),
    ),
  );
}

function draw(replicas) {
  const versions = new Set(replicas.map((replica) => replica.policy_digest)).size;
  const [verdict, advice] =
    versions === 1
      ? ["All three agree", "Cut a link, write on both sides of it, then heal it."]
      : [
          `${versions} different memories`,
          "Each side still reads and writes. Heal the link to merge them.",
        ];
  fill(
    strip,
    el(
      `p.${versions === 1 ? "agreed" : ""}`,
      { id: "verdict" },
      el("strong", verdict),
      el("span.small", advice),
    ),
    replicas.map(card),
  );
}

byId("top").after(strip);
for (;;) {
  try {
    const replicas = await api.get("replicas");
    if (shown === null) await show(replicas[0]);
    draw(replicas);
  } catch (error) {
    toast(
      error.status === 401 ? "Open the whole link that the demo printed." : "The demo has stopped.",
    );
  }
  await pause(400);
}
