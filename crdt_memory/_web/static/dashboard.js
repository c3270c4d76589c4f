// One replica's dashboard: what is chosen, and what to fetch again when something changes.

import { Api, coalesced, pause, Refused } from "./api.js";
import { byId, el, fill, text, toast } from "./dom.js";
import { GraphView } from "./graph.js";
import { activityPage, alertPage, beliefPage, searchPage, subjectPage } from "./inspector.js";
import { alertsPanel, disputesPanel, isQuarantined, ordersPanel, peersPanel } from "./panels.js";

const SUBJECTS_DRAWN = 18;
const ACTIVITY_KEPT = 30;
const POLL_MILLISECONDS = 1500;
const POLLS_A_REDRAW = 10;

let active = null;
let graphView = null;

/** Show the replica served at `base`, in place of any other. */
export async function connect(base, token, onSignedOut) {
  const api = new Api(base, token);
  const identity = await api.get("v1/whoami");
  const { chosen, centre } = active ?? { chosen: null, centre: null };
  active?.api.close();
  graphView ??= new GraphView((choice) => active.open(choice));
  active = new Dashboard(api, identity, onSignedOut, centre);
  byId("search").oninput = ({ target }) =>
    active.open(target.value.trim() ? { query: target.value } : null);
  document.querySelector("main").hidden = false;
  active.start(chosen);
}

class Dashboard {
  activity = [];
  orders = [];
  chosen = null;

  constructor(api, identity, onSignedOut, centre) {
    Object.assign(this, { api, identity, onSignedOut, centre });
    const job = (work) => coalesced(() => this.attempt(work));
    this.refresh = {
      graph: job(() => this.loadGraph()),
      disputes: job(() => this.loadDisputes()),
      inspector: job(() => this.loadInspector()),
      alerts: job(() => this.loadAlerts()),
      orders: job(() => this.loadOrders()),
      peers: job(() => this.loadPeers()),
    };
  }

  start(chosen) {
    const { agent, role, space, user } = this.identity;
    const terms = [`space ${space}`, user !== null && `user ${user}`, role].filter(Boolean);
    fill(
      byId("identity"),
      el("span.chip.agent", text(agent)),
      terms.map((term) => el("span.chip", text(term))),
    );
    document.title = `${text(agent)} · crdt-memory`;
    for (const panel of byId("watchlist").children) fill(panel);
    fill(byId("inspector"));
    this.chosen = chosen;
    this.follow();
    this.poll();
  }

  /** Choose a subject, a belief, an alert, a search, or with null nothing. */
  open = (choice) => {
    this.chosen = choice;
    if (!choice?.query) byId("search").value = "";
    const { subject, predicate, centre } = choice ?? {};
    if (subject && (centre || !predicate || !graphView.shows(subject))) this.recentre(subject);
    graphView.highlight(choice);
    this.refresh.inspector();
  };

  recentre(subject) {
    this.centre = subject;
    this.refresh.graph();
  }

  async follow() {
    while (!this.api.closed) {
      await this.attempt(async () => {
        for await (const { name, data } of this.api.events("v1/changes")) {
          if (name === "ready") this.setLive(true);
          this.onChange(name === "change" ? data : null);
        }
      });
      if (!this.api.closed) this.setLive(false);
      await pause(1000);
    }
  }

  /** With no change, as after reconnecting, everything is fetched again. */
  onChange(change) {
    if (!change || ["policy", "reset", "erased", "voided"].includes(change.kind)) {
      this.activity = change ? [change] : []; // What was listed may now be hidden or erased.
      for (const refresh of Object.values(this.refresh)) refresh();
      return;
    }
    this.activity = [change, ...this.activity.slice(0, ACTIVITY_KEPT - 1)];
    this.refresh.graph();
    this.refresh.disputes();
    // A search is not run again: each recall counts as a use of what it finds.
    const { query, subject, predicate } = this.chosen ?? {};
    if (!query && (!predicate || subject === change.subject)) this.refresh.inspector();
  }

  /** Peers, users' alerts and expiry change with no event in this view. */
  async poll() {
    for (let round = 1; !this.api.closed; round++) {
      await pause(POLL_MILLISECONDS);
      if (document.hidden) continue;
      this.refresh.peers();
      this.refresh.alerts();
      if (round % POLLS_A_REDRAW) continue;
      this.refresh.graph();
      this.refresh.disputes();
      if (!this.chosen?.query) this.refresh.inspector();
    }
  }

  setLive(live) {
    byId("status").textContent = live ? "Live" : "Reconnecting";
    byId("status").classList.toggle("live", live);
  }

  async attempt(work) {
    try {
      if (!this.api.closed) await work();
    } catch (error) {
      if (this.api.closed) return;
      if (error.status === 401) this.signOut(error.message);
      else if (error instanceof Refused) toast(error.message);
      else console.warn(error); // The server is out of reach, which the status already shows.
    }
  }

  signOut(reason) {
    this.api.close();
    active = null;
    graphView.draw({ nodes: [], edges: [] });
    for (const panel of [...byId("watchlist").children, byId("inspector"), byId("trail")])
      fill(panel);
    document.querySelector("main").hidden = true;
    this.onSignedOut(reason);
  }

  async loadGraph() {
    const { centre } = this;
    const graph = await this.api.get("v1/graph", { around: centre, limit: SUBJECTS_DRAWN });
    graphView.draw(graph, this.activity);
    const back = el("button", { onclick: () => active.recentre(null) }, "← Latest");
    const place = centre === null ? "Around the latest writes" : `Around ${text(centre, 60)}`;
    fill(byId("trail"), centre !== null && back, el("span.clip", place));
  }

  async loadDisputes() {
    const disputes = await this.api.get("v1/disputes", { limit: 20 });
    fill(byId("disputes"), disputesPanel(disputes, this.open));
    if (!disputes.complete) this.refresh.disputes();
  }

  async loadPeers() {
    if (this.identity.user === null)
      fill(byId("peers"), peersPanel(await this.api.get("v1/peers")));
  }

  async loadAlerts() {
    if (this.identity.role !== "admin") return;
    fill(byId("alerts"), alertsPanel(await this.api.get("v1/alerts"), this.orders, this.open));
  }

  async loadOrders() {
    if (this.identity.role !== "admin") return;
    this.orders = await this.api.get("v1/quarantines");
    const release = ({ id }) => this.attempt(() => this.api.delete(`v1/quarantines/${id}`));
    fill(byId("orders"), ordersPanel(this.orders, release));
    this.refresh.alerts();
    if (this.chosen?.alert) this.refresh.inspector();
  }

  async loadInspector() {
    const { chosen } = this;
    const page = await this.pageFor(chosen ?? {});
    if (chosen === this.chosen) fill(byId("inspector"), page);
  }

  async pageFor({ query, alert, plan, subject, predicate }) {
    const { api, open } = this;
    if (query) return searchPage(query, await api.get("v1/recall", { query, k: 20 }), open);
    if (alert) {
      const claims = await api.get(`v1/alerts/${alert.id}/claims`).catch(absentAsNull);
      if (claims === null) return open(null);
      return alertPage(
        { alert, plan },
        claims,
        isQuarantined(alert, this.orders),
        this.actionsOn(alert),
      );
    }
    if (predicate) {
      const [explanation, history] = await Promise.all([
        api.get("v1/explain", { subject, predicate }).catch(absentAsNull),
        api.get("v1/history", { subject, predicate, limit: 50 }),
      ]);
      return beliefPage({ subject, predicate }, explanation, history, open);
    }
    if (subject) {
      return subjectPage(subject, await api.get("v1/graph", { around: subject, depth: 1 }), open);
    }
    return activityPage(this.activity, open);
  }

  actionsOn(alert) {
    const target = alert.user === null ? { origin: alert.origin } : { user: alert.user };
    const order = (dry_run) =>
      this.api.post("v1/quarantines", { ...target, dry_run, reason: `${alert.kind} alert` });
    const action = (work) => () => this.attempt(async () => this.open(await work()));
    return {
      open: this.open,
      preview: action(async () => ({ alert, plan: await order(true) })),
      quarantine: action(() => order(false).then(() => ({ alert }))),
      dismiss: action(() => this.api.delete(`v1/alerts/${alert.id}`).then(() => null)),
    };
  }
}

function absentAsNull(error) {
  if (error.status === 404) return null;
  throw error;
}
