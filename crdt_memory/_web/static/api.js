// Talking to one replica's server.

class Refused extends Error {
  constructor(status, { message, hint }) {
    super(hint ? `${message} Hint: ${hint}` : message);
    this.status = status;
  }
}

const PATIENCE_MILLISECONDS = 120_000;

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export class Api {
  #stop = new AbortController();

  constructor(base, token) {
    this.base = base;
    this.token = token;
  }

  get closed() {
    return this.#stop.signal.aborted;
  }

  /** Abandon every request, so that no late answer can reach the page. */
  close() {
    this.#stop.abort();
  }

  async get(path, query = {}) {
    return (await this.#fetch("GET", path, query)).json();
  }

  async file(path, query) {
    return (await this.#fetch("GET", path, query)).blob();
  }

  /** `body` is an object, or JSON already. */
  async post(path, body) {
    const json = typeof body === "string" ? body : JSON.stringify(body);
    return answerOf(await this.#fetch("POST", path, {}, { body: json }));
  }

  async delete(path, query = {}) {
    return answerOf(await this.#fetch("DELETE", path, query));
  }

  /** Server-sent events. `EventSource` cannot send a header, and a token has no place in a URL. */
  async *events(path) {
    const response = await this.#fetch("GET", path, {}, { signal: this.#stop.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done;) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const found = /^event: (\w+)\n(?:id: \S+\n)?data: (.*)$/s.exec(block);
        if (found) yield { name: found[1], data: JSON.parse(found[2]) };
      }
    }
  }

  async #fetch(method, path, query, options) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
    const response = await fetch(`${this.base}${path}?${given}`, {
      method,
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" },
      signal: AbortSignal.any([this.#stop.signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)]),
      ...options,
    }).catch(() => {
      throw new Error("The server did not answer. Check that it is running, and try again.");
    });
    if (response.ok) return response;
    const unexplained = { message: `The server answered ${response.status}.` };
    throw new Refused(response.status, await response.json().catch(() => unexplained));
  }
}

const answerOf = (response) => (response.status === 204 ? null : response.json());

/** However often the result is called, `work` runs one at a time and once after the last call. */
export function coalesced(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      const start = performance.now();
      await work();
      // Resting as long as the work took leaves a busy replica time for its agents.
      await pause(Math.max(150, performance.now() - start));
    }
    running = false;
  };
}
