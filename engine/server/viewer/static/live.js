// Data that keeps itself up to date by polling, and actions that change it.

import { post, request } from "./api.js";
import { redraw } from "./dom.js";
import { parseExactly } from "./json.js";

const RETRY_MS = 2000;
const TURN_PAUSE_MS = 400;
// A long log is costly to read, so the server is left alone for this many times as long as the last answer took.
const REST_FACTOR = 4;
const watched = new Set();

export class Live {
  data = null;
  error = null;
  #path;
  #pause;
  #text = null;
  #timer = null;
  #turn = 0;

  /** `pause(data)` gives the milliseconds until the next look, or null for never. */
  constructor(path, pause = () => null) {
    this.#pause = pause;
    this.follow(path);
  }

  /** The old data stays on screen until the new has come. */
  follow(path) {
    this.#path = path;
    watched.add(this);
    return this.refresh();
  }

  async refresh() {
    clearTimeout(this.#timer);
    const [turn, began] = [++this.#turn, performance.now()];
    const answer = await request(this.#path).catch((error) => error);
    if (turn !== this.#turn) return;
    this.error = answer instanceof Error ? answer : null;
    if (!this.error && answer !== this.#text) [this.#text, this.data] = [answer, parseExactly(answer)];
    const isPassing = this.error && (this.error.status === 0 || this.error.status >= 429);
    const pause = isPassing ? RETRY_MS : this.error ? null : this.#pause(this.data);
    if (pause === null) watched.delete(this);
    else {
      const rest = Math.min(REST_FACTOR * (performance.now() - began), 15_000);
      this.#timer = setTimeout(() => document.hidden || this.refresh(), Math.max(pause, rest));
    }
    await redraw();
  }

  stop() {
    this.#turn++;
    clearTimeout(this.#timer);
    watched.delete(this);
  }
}

const refreshAll = () => Promise.all([...watched].map((live) => live.refresh()));
document.addEventListener("visibilitychange", () => document.hidden || refreshAll());

export class Action {
  isBusy = false;
  // The request waits its turn, and has had no effect so far.
  isHeld = false;
  error = null;

  /**
   * Gives the answer, or null if it failed. A second click while the first is under way does nothing.
   * With `waitsItsTurn`, the request is sent again for as long as its run is at work, or until `takeBack`.
   */
  async send(path, body, { waitsItsTurn = false } = {}) {
    if (this.isBusy) return null;
    [this.isBusy, this.error] = [true, null];
    redraw();
    const attempt = () => post(path, body).then((answer) => ({ answer }), (error) => ({ error }));
    let reply = await attempt();
    this.isHeld = waitsItsTurn && Boolean(reply.error?.body.busy);
    while (waitsItsTurn && reply.error?.body.busy) {
      redraw();
      await new Promise((resolve) => setTimeout(resolve, TURN_PAUSE_MS));
      reply = this.isHeld ? await attempt() : {};
    }
    await refreshAll();
    [this.isBusy, this.isHeld, this.error] = [false, false, reply.error ?? null];
    redraw();
    return reply.answer ?? null;
  }

  takeBack() {
    this.isHeld = false;
    redraw();
  }
}
