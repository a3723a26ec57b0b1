// What the reader has opened on this page. Closed content is not built, so a page may hold any amount of it.

import { h, redraw } from "../dom.js";
import { icon } from "./icons.js";

const chosen = new Map();

export const forgetFolds = () => chosen.clear();
export const isOpen = (key, atFirst = false) => chosen.get(key) ?? atFirst;

export function setOpen(key, open) {
  chosen.set(key, open);
  redraw();
}

export function fold(key, summary, content, { atFirst = false, look = "" } = {}) {
  const open = isOpen(key, atFirst);
  return h("div.fold", { key, class: look },
    h("button.summary", { type: "button", "aria-expanded": open, onclick: () => setOpen(key, !open) },
      icon("chevron"), summary),
    open && h("div.folded", null, content()));
}

/** The first of many items, and a button for each further batch. */
export function batched(key, items, view, size = 100) {
  let count = size;
  while (isOpen(`${key} ${count}`)) count += size;
  const more = () => setOpen(`${key} ${count}`, true);
  return [
    items.slice(0, count).map(view),
    items.length > count &&
      h("button.button.small.more", { type: "button", onclick: more }, `Show more (${items.length - count} left)`),
  ];
}
