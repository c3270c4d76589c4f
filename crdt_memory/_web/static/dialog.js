// Asking before anything is changed.

import { byId, el, fill, toast } from "./dom.js";

// For this long after it opens or closes, the second half of a double tap lands on nothing.
const DEAF_MILLISECONDS = 500;

let asked = null;

/**
 * `preview` says what would happen, as {words, stamp}. It is asked again whenever the memory
 * changes, and once more on confirming: `run` is called only if the stamp is the one that was read.
 * `run` gets the form's fields, and returns what to tell the operator.
 */
export function ask(app, { title, verb, danger, fields, preview, run }) {
  const dialog = byId("dialog");
  const [body, problem] = [el("div.preview", "Looking…"), el("p.problem", { role: "alert" })];
  const submit = el(danger ? "button.danger" : "button.primary", verb);
  const cancel = el("button", { type: "button", onclick: close }, "Cancel");
  let [shown, busy] = [null, false];

  async function look() {
    const { words, stamp } = await preview();
    fill(body, words);
    shown = JSON.stringify([stamp]);
  }
  async function attempt(work) {
    try {
      await work();
    } catch (error) {
      app.failed("action", error, false);
      if (asked === self) problem.textContent = error.message;
      else toast(error.message);
    }
  }
  async function confirm(form) {
    const read = shown;
    problem.textContent = "";
    await look();
    if (asked !== self) return;
    if (shown !== read) {
      problem.textContent = "This has changed since you read it. Read it again, then confirm.";
      return;
    }
    const outcome = await run(Object.fromEntries(new FormData(form)));
    if (asked === self) close();
    toast(outcome, "good");
    app.refreshAll();
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    submit.setAttribute("aria-disabled", true);
    await attempt(() => confirm(event.target));
    submit.removeAttribute("aria-disabled");
    busy = false;
  }

  const self = (asked = { app, refresh: () => busy || attempt(look) });
  const heading = el("h2", { id: "dialog-title" }, title);
  const buttons = el("div.wrap.choices", cancel, submit);
  dialog.replaceChildren(el("form", { onsubmit }, heading, body, fields, problem, buttons));
  dialog.oncancel = close;
  deafen();
  dialog.showModal();
  (dialog.querySelector("input") ?? cancel).focus();
  self.refresh();
}

export const refreshDialog = () => asked?.refresh();

export function close() {
  if (!asked) return;
  asked.app.recovered("action");
  asked = null;
  deafen();
  byId("dialog").close();
  byId("dialog").replaceChildren();
  if (!document.activeElement.closest("main")) byId("inspector").focus({ preventScroll: true });
}

let deafTimer;

function deafen() {
  document.body.classList.add("deaf");
  clearTimeout(deafTimer);
  deafTimer = setTimeout(() => document.body.classList.remove("deaf"), DEAF_MILLISECONDS);
}

/** A preview that depends on nothing. */
export const saying = (sentence) => async () => ({ words: el("p", sentence) });
