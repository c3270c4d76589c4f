// One replica's console: which page is open, and what to fetch again when something changes.

import { alertPage, alertsPage, release } from "./alerts.js";
import { Api, coalesced, pause } from "./api.js";
import { beliefPage } from "./belief.js";
import { close, refreshDialog } from "./dialog.js";
import { byId, el, fill, text, toast } from "./dom.js";
import { aliasesPage, membersPage } from "./fleet.js";
import { GraphView } from "./graph.js";
import { ACTIVITY_KEPT, activityPage, disputesPage, notePage } from "./inspector.js";
import { searchPage, subjectPage } from "./inspector.js";
import { head, PAGE } from "./lists.js";
import { alertsPanel, disputesPanel, ordersPanel, peersPanel } from "./panels.js";
import { peoplePage } from "./people.js";
import { amended, drift, href, route, toBelief, toSubject } from "./route.js";

const SUBJECTS_DRAWN = 18;
const POLL_MILLISECONDS = 1500;
const POLLS_A_REDRAW = 10;

// A wide page takes the graph's place. `needs` only hides a tab: the server does the refusing.
const HOME = { show: activityPage, tab: "Graph" };
const PAGES = new Map([
  [undefined, HOME],
  ["belief", { show: beliefPage }],
  ["subject", { show: subjectPage }],
  ["search", { show: searchPage }],
  ["note", { show: notePage, wide: true }],
  ["alert", { show: alertPage, wide: true }],
  ["disputes", { show: disputesPage, wide: true, tab: "Disputes" }],
  ["alerts", { show: alertsPage, wide: true, tab: "Alerts", needs: "mayReview" }],
  ["people", { show: peoplePage, wide: true, tab: "Users", needs: "mayOperate" }],
  ["members", { show: membersPage, wide: true, tab: "Members", needs: "mayOperate" }],
  ["aliases", { show: aliasesPage, wide: true, tab: "Aliases", needs: "mayOperate" }],
]);

const main = document.querySelector("main");
const panels = () => main.querySelectorAll("#watchlist section, #inspector, #trail");
const graphView = new GraphView((choice) => {
  location.hash = choice.predicate ? toBelief(choice) : toSubject(choice.subject);
});
let active = null;

addEventListener("hashchange", () => active?.navigate(true));
addEventListener("drift", () => active?.navigate(false));
byId("skip").onclick = () => byId("inspector").focus();
byId("search").oninput = ({ target: { value } }) => {
  const searching = route().page === "search";
  const { layer } = searching ? route() : {};
  drift(href(value.trim() ? { page: "search", query: value, layer } : {}), searching);
};

/** Show the replica served at `base`, in place of any other. */
export async function connect(base, token, onSignedOut) {
  const api = new Api(base, token);
  const identity = await api.get("v1/whoami");
  active?.api.close();
  active = new Dashboard(api, identity, onSignedOut);
  main.hidden = false;
  active.start();
}

class Dashboard {
  activity = [];
  orders = [];
  erasure = null; // The report of the last one made here, until another page is opened.
  #failures = new Set();
  #connected = false;
  #place = null;
  #arriving = null;
  #entries = null;

  constructor(api, identity, onSignedOut) {
    Object.assign(this, { api, identity, onSignedOut });
    this.mayOperate = identity.role === "operator";
    this.mayReview = this.mayOperate || identity.role === "admin";
    this.mayWrite = this.mayReview || identity.role === "writer";
    const jobs = {
      graph: () => this.loadGraph(),
      disputes: () => this.loadDisputes(),
      inspector: () => this.loadInspector(),
      guard: () => this.loadGuard(),
      pulse: () => this.loadPulse(),
      peers: () => this.loadPeers(),
      dialog: refreshDialog,
    };
    const job = ([name, work]) => [name, coalesced(() => this.attempt(name, work))];
    this.refresh = Object.fromEntries(Object.entries(jobs).map(job));
  }

  start() {
    const { agent, role, space, user, tenant } = this.identity;
    const terms = [`space ${space}`, tenant && `tenant ${tenant}`, user && `user ${user}`, role];
    fill(
      byId("identity"),
      el("span.chip.agent", text(agent)),
      terms.filter(Boolean).map((term) => el("span.chip", text(term))),
    );
    document.title = `${text(agent)} · crdt-memory`;
    for (const panel of panels()) fill(panel);
    this.navigate(false);
    this.follow();
    this.poll();
  }

  /** Show what the address names. After a link or Back, `arriving`, the focus follows. */
  navigate(arriving) {
    const [before, place] = [this.#place, route()];
    const { page, subject, predicate, query = "" } = (this.#place = place);
    const differs = (term) => before[term] !== place[term];
    const moved = !before || ["page", "subject", "predicate", "id"].some(differs);
    if (arriving) close();
    if (moved) {
      this.erasure = null;
      fill(byId("inspector"), el("p.muted.side", "Loading…"));
      byId("inspector").scrollTop = 0;
    }
    if (arriving) this.#arriving = moved || this.#arriving === "page" ? "page" : "rows";
    else this.#arriving = null;
    if (arriving || document.activeElement !== byId("search")) byId("search").value = query;
    main.classList.toggle("wide", Boolean(PAGES.get(page)?.wide));
    main.classList.toggle("chosen", Boolean(page));
    const tab = ([name, { tab, needs }]) =>
      tab &&
      (!needs || this[needs]) &&
      el("a", { href: href({ page: name }), "aria-current": name === page && "page" }, tab);
    fill(byId("pages"), [...PAGES].map(tab));
    graphView.highlight({ subject, predicate });
    this.refresh.inspector();
    if (moved || differs("around")) this.refresh.graph();
  }

  refreshAll() {
    for (const refresh of Object.values(this.refresh)) refresh();
  }

  async follow() {
    while (!this.api.closed) {
      try {
        for await (const { name, data } of this.api.events("v1/changes")) {
          this.#connected = true;
          this.showStatus();
          this.onChange(name === "change" ? data : null);
        }
      } catch (error) {
        if (error.status) this.failed("stream", error);
      }
      this.#connected = false;
      this.recovered("stream");
      await pause(1000);
    }
  }

  /** With no change, as after reconnecting, everything is fetched again. */
  onChange(change) {
    if (!change || ["policy", "reset", "erased", "voided"].includes(change.kind)) {
      this.activity = change ? [change] : []; // What was listed may now be hidden or erased.
      return this.refreshAll();
    }
    this.activity = [change, ...this.activity.slice(0, ACTIVITY_KEPT - 1)];
    for (const name of ["graph", "disputes", "inspector", "dialog"]) this.refresh[name]();
  }

  /** Peers, users' writes and expiry change with no event in this view. */
  async poll() {
    for (let round = 1; !this.api.closed; round++) {
      await pause(POLL_MILLISECONDS);
      if (document.hidden) continue;
      const due = ["peers", "pulse", ...this.#failures];
      if (round % POLLS_A_REDRAW === 0) {
        due.push("graph", "disputes", "guard");
        // The clock alone runs no search again: each counts as a use of what it finds.
        if (route().page !== "search") due.push("inspector");
      }
      for (const name of due) this.refresh[name]?.();
      if (round % POLLS_A_REDRAW === 0) this.recovered("export");
    }
  }

  showStatus() {
    if (this.api.closed) return;
    const trouble = this.#failures.size > 0 && "A request failed";
    byId("status").textContent = this.#connected ? trouble || "Live" : "Reconnecting";
    byId("status").classList.toggle("live", this.#connected && !trouble);
  }

  async attempt(name, work) {
    try {
      if (!this.api.closed) await work();
      this.recovered(name);
    } catch (error) {
      const isNews = name === "export" || !this.#failures.has(name);
      this.failed(name, error, isNews && name !== "inspector");
    }
  }

  failed(name, error, announce = true) {
    if (this.api.closed) return;
    if (error.status === 401) return this.signOut(error.message);
    if (error instanceof TypeError) console.error(error);
    if (announce) toast(error.message);
    this.#failures.add(name);
    this.showStatus();
  }

  recovered(name) {
    this.#failures.delete(name);
    this.showStatus();
  }

  signOut(reason) {
    close();
    this.api.close();
    active = null;
    graphView.draw({ nodes: [], edges: [] });
    for (const panel of panels()) fill(panel);
    main.hidden = true;
    this.onSignedOut(reason);
  }

  async loadGraph() {
    const { around } = route();
    const graph = await this.api.get("v1/graph", { around, limit: SUBJECTS_DRAWN });
    // A hidden graph cannot be laid out, and must not keep what has since been erased.
    graphView.draw(byId("stage").offsetWidth ? graph : { nodes: [], edges: [] }, this.activity);
    const back = el("a.button", { href: amended({ around: null }) }, "← Latest");
    const place = around ? `Around ${text(around, 60)}` : "Around the latest writes";
    fill(byId("trail"), around && back, el("span.clip", place));
  }

  async loadDisputes() {
    const disputes = await this.api.get("v1/disputes", { limit: PAGE });
    fill(byId("disputes"), disputesPanel(disputes));
    if (!disputes.complete) this.refresh.disputes();
  }

  async loadPeers() {
    const { user, tenant } = this.identity;
    byId("peers").hidden = Boolean(user || tenant);
    if (!byId("peers").hidden) fill(byId("peers"), peersPanel(await this.api.get("v1/peers")));
  }

  async loadPulse() {
    if (!this.mayReview) return;
    const { entries } = await this.api.get("v1/console/pulse");
    if (entries === this.#entries) return;
    this.#entries = entries;
    this.refresh.guard();
    this.refresh.dialog();
    if (["people", "members"].includes(route().page)) this.refresh.inspector();
  }

  async loadGuard() {
    if (!this.mayReview) return;
    const [alerts, orders] = await Promise.all(
      ["v1/alerts", "v1/quarantines"].map((path) => this.api.get(path)),
    );
    this.orders = orders;
    fill(byId("alerts"), alertsPanel(alerts, orders));
    const onRelease = (order) => release(this, order);
    fill(byId("orders"), ordersPanel(orders, onRelease));
    if (route().page?.startsWith("alert")) this.refresh.inspector();
  }

  async loadInspector() {
    const place = this.#place;
    try {
      this.show(place, await (PAGES.get(place.page) ?? HOME).show(this, place));
    } catch (error) {
      const problem = el("p.problem.side", { role: "alert" }, text(error.message, 600));
      this.show(place, [head("It is tried again by itself", "This could not be shown"), problem]);
      throw error;
    }
  }

  show(place, content) {
    if (place !== this.#place || this.api.closed) return;
    const inspector = byId("inspector");
    fill(inspector, content);
    const title = inspector.querySelector("h2") ?? inspector;
    if (this.#arriving === "page") title.focus({ preventScroll: true });
    // A new page is read from its start, and so is the next page of a list that has one to itself.
    if (this.#arriving === "page" || (this.#arriving && place.page !== "belief")) {
      inspector.scrollTop = 0;
      (place.page ? title : byId("top")).scrollIntoView({ block: "center" });
    }
    this.#arriving = null;
  }
}
