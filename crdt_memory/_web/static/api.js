// Talking to one replica's server.

export class Refused extends Error {
  constructor(status, { message, hint }) {
    super(hint ? `${message} Hint: ${hint}` : message);
    this.status = status;
  }
}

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

  async post(path, body) {
    return (await this.#fetch("POST", path, {}, JSON.stringify(body))).json();
  }

  async delete(path) {
    await this.#fetch("DELETE", path, {});
  }

  /** Server-sent events. `EventSource` cannot send a header, and a token has no place in a URL. */
  async *events(path) {
    const response = await this.#fetch("GET", path, {});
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

  async #fetch(method, path, query, body) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null));
    const response = await fetch(`${this.base}${path}?${given}`, {
      method,
      body,
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" },
      signal: this.#stop.signal,
    });
    if (response.ok) return response;
    const failure = await response.json().catch(() => ({ message: response.statusText }));
    throw new Refused(response.status, failure);
  }
}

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
