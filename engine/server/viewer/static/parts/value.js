// A logged value: text as it is, data as indented JSON.

import { h, remembered } from "../dom.js";
import { asText, isRecord, number } from "../format.js";
import { parseExactly } from "../json.js";
import { fileLinks, filesIn, isFile } from "./files.js";
import { batched, isOpen, setOpen } from "./fold.js";
import { icon } from "./icons.js";

const FIRST_CHARS = 3000;
const LARGE_CHARS = 50_000;
const PIECE = /.{1,10000}$|.{0,10000}\n|.{1,10000}/gsu;
const COPIED_MS = 1500;
const TOKEN = /("(?:[^"\\]|\\.)*"?)(:)?|(-?\d[\d.eE+-]*|true|false|null)|[^"\dtfn-]+|./gs;

/** `key` names the value on its page. Text that holds JSON is indented too, and is copied as it was. */
export function valueBlock(key, value) {
  const { text, isData, files = [] } = remembered(`text of ${key}`, value, () => {
    const data = typeof value === "string" ? dataIn(value) : value;
    if (data === undefined) return { text: value };
    return { text: JSON.stringify(data, null, 2), isData: true, files: filesIn(data) };
  });
  const draw = isData ? coloured : undefined;
  return h("div.value", null,
    h("pre", null, text === "" ? h("span.muted", null, "empty text") : clipped(key, text, draw)),
    copyButton(key, "Copy", () => (typeof value === "string" ? value : text)),
    fileLinks(files));
}

/** The members of a dictionary by name, or else the value. */
export function members(key, value) {
  if (!isRecord(value) || !Object.keys(value).length || isFile(value)) return valueBlock(key, value);
  const member = ([name, item]) =>
    h("div", { key: name, class: isShort(item) ? "short" : null },
      h("dt", null, name),
      h("dd", null, valueView(`${key} ${name}`, item)));
  return h("dl.members", null, batched(`members of ${key}`, Object.entries(value), member));
}

export function isShort(value) {
  const text = asText(value);
  return text.length > 0 && text.length < 200 && !text.includes("\n") && !/^[[{].{50}/.test(text);
}

/** A short value in its line, and any other as a block. */
export function valueView(key, value) {
  if (!isShort(value)) return valueBlock(key, value);
  return h("code", null, typeof value === "string" ? value : coloured(asText(value)));
}

export function clipped(key, text, draw = (shown) => shown) {
  if (text.length <= FIRST_CHARS) return draw(text);
  const whole = () => h("span", null, text.length > LARGE_CHARS ? inPieces(text) : draw(text));
  if (isOpen(key)) return remembered(`all of ${key}`, text, whole);
  const label = `Show all ${number(text.length)} characters`;
  const more = h("button.button.small.more", { onclick: () => setOpen(key, true) }, label);
  return [remembered(`start of ${key}`, text, () => h("span", null, draw(text.slice(0, FIRST_CHARS)))), "…", more];
}

/** The browser lays out only the pieces that are in sight. They end with a line where they can. */
const inPieces = (text) => text.match(PIECE).map((piece) => h("span.piece", null, piece));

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
