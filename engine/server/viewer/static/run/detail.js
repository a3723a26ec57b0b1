// All that the log says about one row.

import { h } from "../dom.js";
import { asText, dateTime, duration, elapsed, sentence, totals, words } from "../format.js";
import { batched, fold } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { lookOf, statusBadge } from "../parts/status.js";
import { clipped, copyButton, members, valueBlock } from "../parts/value.js";
import { conversation } from "./chat.js";
import { ancestorsOf, sortOf } from "./tree.js";

// These have a place of their own. Whatever else a kind of step logs is shown under its name.
const PLACED = new Set([
  ..."id parent step name status error started duration_ms kind file line log messages steps totals".split(" "),
  ..."role model provider tool".split(" "),
]);
const NAMED_VALUES = ["inputs", "arguments"];

export function rowDetail(node, { log, rowLink, requests }) {
  const { row } = node;
  const section = (title, content) => h("section", { key: title }, h("h3", null, title), content);
  const logged = Object.entries(row).filter(([name, value]) => !PLACED.has(name) && value !== null);
  const field = ([name, value]) =>
    section(words(name), (NAMED_VALUES.includes(name) ? members : valueBlock)(`${node.id} ${name}`, value));
  // The last message of a conversation is its step's output.
  const isRepeated = ([name, value]) => node.isConversation && name === "output" && typeof value === "string";
  const messages = messagesOf(node);
  return h("section.detail", { key: node.id, "aria-label": "Details", tabindex: 0 },
    heading(node, rowLink),
    row.error && h("div.notice", { class: `is-${lookOf(row.status)}` }, icon(lookOf(row.status)),
      h("p.prose", null, clipped(`${node.id} error`, row.error))),
    node.isConversation && conversation(node, rowLink),
    logged.filter((entry) => !isRepeated(entry)).map(field),
    messages.length > 0 &&
      section("Messages", h("div.messages", null, batched(`messages ${node.id}`, messages, message, 200))),
    node.isConversation
      ? fold(`own ${node.id}`, "Requests outside its rounds", () => requests.view(log, node), { look: "system" })
      : requests.view(log, node, { saysNone: !logged.length && !messages.length && !row.error }));
}

function heading(node, rowLink) {
  const { row } = node;
  const above = ancestorsOf(node).filter((ancestor) => ancestor.isOperation).slice(-3);
  const linkTo = (other) => h("a", { href: rowLink(other) }, other.row.name);
  const facts = [
    row.kind && row.kind !== row.name && h("span", null, row.kind),
    row.model && h("span", null, asText(row.model), row.provider && ` (${asText(row.provider)})`),
    row.file && h("code", null, `${row.file}:${row.line}`),
    above.length > 0 && h("span", null, "in ", above.map((one, index) => [index > 0 && " › ", linkTo(one)])),
    node.follows && h("span", null, `${sentence(words(node.action))} of `, linkTo(node.follows)),
    h("span", { title: `Started ${dateTime(row.started)}` }, duration(elapsed(row))),
    row.totals && h("span", null, `${row.role === "model" ? "tokens: " : ""}${totals(row.totals)}`),
  ];
  return h("header", { class: `sort-${sortOf(node)}` },
    h("div", null,
      h("span.sort", null, icon(sortOf(node))),
      h("h2", null, row.name),
      statusBadge(row.status),
      copyButton(`link ${node.id}`, "Copy a link to this step", () => new URL(rowLink(node), location).href, "link")),
    h("p.muted", null, facts));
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
