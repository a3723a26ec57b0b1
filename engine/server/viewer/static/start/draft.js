// What has been typed for one operation. It lasts as long as the tab, so also through a reload.

import { newKey } from "../api.js";

const isConfidential = ({ schema }) => schema.format === "password" || schema.writeOnly === true;

export class Draft {
  #place;

  constructor(project, { name, inputs }) {
    this.#place = JSON.stringify(["start", project, name]);
    this.inputs = inputs;
    const stored = JSON.parse(sessionStorage.getItem(this.#place) ?? "{}");
    /** By input. One that is not here is left out of the start. */
    this.texts = new Map(stored.texts?.filter(([input]) => inputs.some(({ name }) => name === input)));
    /** It stays until a start is known to have worked, so that sending one again makes no second run. */
    this.key = stored.key ?? newKey();
  }

  /** `undefined` leaves the input out. */
  set(name, text) {
    if (text === undefined) this.texts.delete(name);
    else this.texts.set(name, text);
    this.save();
  }

  clear() {
    this.texts.clear();
    this.save();
  }

  started() {
    this.key = newKey();
    this.save();
  }

  save() {
    const kept = this.inputs.filter((input) => this.texts.has(input.name) && !isConfidential(input));
    const texts = kept.map(({ name }) => [name, this.texts.get(name)]);
    try {
      sessionStorage.setItem(this.#place, JSON.stringify({ key: this.key, texts }));
    } catch {
      // The text is more than the browser keeps. An older one must not come back in its place.
      sessionStorage.setItem(this.#place, JSON.stringify({ key: this.key }));
    }
  }
}
