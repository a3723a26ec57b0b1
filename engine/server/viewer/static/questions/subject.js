// What a question is about. Each field stands in a box of its own, so that no value can pose as part of the question.

import { h, remembered } from "../dom.js";
import { number } from "../format.js";
import { batched, isOpen, setOpen } from "../parts/fold.js";

const FIRST_FIELDS = 12;
// The start of a text: at most 10 lines and 400 characters.
const FIRST_LINES = /^(?:.*\n?){0,10}/;
const FIRST_CHARS = /^.{0,400}/su;
// These could make a question read as another.
const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;
const spelledOut = (text) => text.replace(DIRECTION_MARKS, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

/** A question without `fields` has only its sentence. */
export function subject(key, { question, headline, fields }) {
  const field = ([name, value]) =>
    h("div", { key: name },
      h("dt", null, spelledOut(name)),
      h("dd", null, value === "" ? h("span.muted", null, "empty text") : clipped(`${key} field ${name}`, value)));
  return [
    h("div.asks", null, clipped(key, headline ?? question)),
    fields && h("dl.fields", null, batched(`fields of ${key}`, Object.entries(fields), field, FIRST_FIELDS)),
  ];
}

function clipped(key, value) {
  const { whole, start } = remembered(`subject ${key}`, value, () => {
    const text = spelledOut(typeof value === "string" ? value : asJson(value));
    return { whole: text, start: text.match(FIRST_CHARS)[0].match(FIRST_LINES)[0] };
  });
  if (start === whole) return h("p.prose", null, whole);
  const isWhole = isOpen(key);
  return [
    h("p.prose", { tabindex: isWhole ? 0 : null }, isWhole ? whole : `${start.trimEnd()}…`),
    h("button.button.small.more", { "aria-expanded": isWhole, onclick: () => setOpen(key, !isWhole) },
      isWhole ? "Show less" : `Show all ${number(whole.length)} characters`),
  ];
}

function asJson(value) {
  const line = JSON.stringify(value, null, 1).replace(/\n\s*/g, " ");
  return line.length <= 80 ? line : JSON.stringify(value, null, 2);
}
