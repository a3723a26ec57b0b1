// A logged value: text as it is, data as indented JSON.

import { parseExactly } from "../api.js";
import { h } from "../dom.js";
import { asText, isRecord, number } from "../format.js";
import { isOpen, setOpen } from "./fold.js";
import { icon } from "./icons.js";

const FIRST_CHARS = 3000;
const MAX_COLOURED_CHARS = 50_000;
const COPIED_MS = 1500;
const TOKEN = /("(?:[^"\\]|\\.)*"?)(:)?|(-?\d[\d.eE+-]*|true|false|null)|[^"\dtfn-]+|./gs;

/** `key` names the value on its page. Text that holds JSON is indented too, and is copied as it was. */
export function valueBlock(key, value) {
  const data = typeof value === "string" ? dataIn(value) : value;
  const text = data === undefined ? value : JSON.stringify(data, null, 2);
  const draw = (shown) => (data === undefined || shown.length > MAX_COLOURED_CHARS ? shown : coloured(shown));
  return h("div.value", null,
    h("pre", null, text === "" ? h("span.muted", null, "empty text") : clipped(key, text, draw)),
    copyButton(key, "Copy", () => (typeof value === "string" ? value : text)));
}

/** The members of a dictionary by name, or else the value. */
export function members(key, value) {
  if (!isRecord(value) || !Object.keys(value).length) return valueBlock(key, value);
  const member = ([name, item]) => {
    const text = asText(item);
    const isShort = text.length > 0 && text.length < 200 && !text.includes("\n") && !/^[[{].{50}/.test(text);
    const shown = typeof item === "string" ? text : coloured(text);
    return h("div", { key: name, class: isShort ? "short" : null },
      h("dt", null, name),
      h("dd", null, isShort ? h("code", null, shown) : valueBlock(`${key} ${name}`, item)));
  };
  return h("dl.members", null, Object.entries(value).map(member));
}

export function clipped(key, text, draw = (shown) => shown) {
  if (text.length <= FIRST_CHARS || isOpen(key)) return draw(text);
  const label = `Show all ${number(text.length)} characters`;
  const more = h("button.button.small.more", { onclick: () => setOpen(key, true) }, label);
  return [draw(text.slice(0, FIRST_CHARS)), "…", more];
}

/** Browsers offer the clipboard only to loopback and HTTPS pages. */
export function copyButton(key, label, text, iconName = "copy") {
  const copied = `copied ${key}`;
  const onclick = async () => {
    await navigator.clipboard.writeText(text());
    setOpen(copied, true);
    setTimeout(() => setOpen(copied, false), COPIED_MS);
  };
  if (!navigator.clipboard) return null;
  return h("button.button.quiet.small.copy", { onclick, title: label, "aria-label": label },
    icon(isOpen(copied) ? "done" : iconName));
}

function dataIn(text) {
  try {
    return /^\s*[[{]/.test(text) ? parseExactly(text) : undefined;
  } catch {
    return undefined;
  }
}

function coloured(json) {
  return [...json.matchAll(TOKEN)].map(([whole, quoted, colon, literal]) => {
    if (quoted) return [h(colon ? "span.json-key" : "span.json-text", null, quoted), colon];
    return literal ? h("span.json-literal", null, literal) : whole;
  });
}
