// All that the log says about one row.

import { h } from "../dom.js";
import { asText, duration, sentence, words } from "../format.js";
import { batched, fold } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { lookOf, statusBadge } from "../parts/status.js";
import { clipped, members, valueBlock } from "../parts/value.js";
import { conversation } from "./chat.js";
import { requestsOf } from "./requests.js";
import { attemptsOf } from "./tree.js";
import { wholeRow } from "./whole.js";

// These have a place of their own. Whatever else a kind of step logs is shown under its name.
const PLACED = new Set([
  ..."id parent step name status error started duration_ms kind file line log messages steps totals".split(" "),
  ..."role model provider host tool item attempt delay cut reason forked_from".split(" "),
]);
const NAMED_VALUES = ["inputs", "arguments"];

export function rowDetail(node, log, rowLink) {
  const { row, offer } = wholeRow(node, log);
  const section = (title, content) => h("section", { key: title }, h("h3", null, title), content);
  const logged = Object.entries(row).filter(([name, value]) => !PLACED.has(name) && value !== null);
  const field = ([name, value]) =>
    section(words(name), (NAMED_VALUES.includes(name) ? members : valueBlock)(`${node.id} ${name}`, value));
  // The last message of a conversation is its step's output.
  const isRepeated = ([name, value]) => node.isConversation && name === "output" && typeof value === "string";
  const fields = logged.filter((entry) => !isRepeated(entry));
  const [messages, attempts, trouble] = [messagesOf(node), attemptsOf(node), row.error ?? row.reason];
  return [
    trouble && h("div.notice", { class: `is-${lookOf(row.status)}` }, icon(lookOf(row.status)),
      h("p.prose", null, clipped(`${node.id} error`, row.error ?? sentence(row.reason)))),
    attempts.length > 0 && section("Attempts", h("ol.attempts", null, attempts.map((one) => attempt(one, rowLink)))),
    node.isConversation && conversation(node, log, rowLink),
    fields.map(field),
    fields.length > 0 && offer,
    messages.length > 0 &&
      section("Messages", h("div.messages", null, batched(`messages ${node.id}`, messages, message, 200))),
    node.isConversation
      ? fold(`own ${node.id}`, "Requests outside its rounds", () => requestsOf(node, log), { look: "system" })
      : requestsOf(node, log, { saysNone: !logged.length && !messages.length && !trouble }),
  ];
}

function attempt(node, rowLink) {
  const { row } = node;
  return h("li", { key: node.id },
    h("a", { href: rowLink(node) }, row.name),
    statusBadge(row.status),
    row.delay !== undefined && h("span.muted.aside", null, `then waited ${duration(Number(asText(row.delay)) * 1000)}`),
    row.error && h("p.prose.muted", null, clipped(`${node.id} error`, row.error)));
}

/** An operation shows the messages of its steps too. */
function messagesOf({ row, isOperation }) {
  const rows = isOperation ? [row, ...row.steps] : [row];
  return rows.flatMap((one) => one.log ?? []).sort((a, b) => a.id - b.id);
}

function message({ id, level, text }) {
  return h("p.prose.mono", { key: id, class: `level-${level}` },
    level !== "info" && h("span.tag", null, level),
    clipped(`message ${id}`, text));
}
