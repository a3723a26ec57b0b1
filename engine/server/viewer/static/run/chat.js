// An agent's conversation, read from the rows of its model calls and tool calls.

import { h } from "../dom.js";
import { asText, duration, elapsed, namedValues, shortened, totals, words } from "../format.js";
import { batched, fold } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { clipped, members, valueBlock } from "../parts/value.js";

const GIST_CHARS = 160;

export function conversation(step, rowLink) {
  const turns = step.children.filter(({ row }) => row.role === "model" || row.role === "tool");
  const { prompt, system } = turns[0].row;
  const turn = (node) => (node.row.role === "model" ? modelTurn : toolCall)(node, rowLink);
  return h("section.chat", { "aria-label": "Conversation" },
    system && fold(`system ${step.id}`, ["System prompt", h("span.gist", null, shortened(asText(system), GIST_CHARS))],
      () => h("p.prose", null, asText(system)), { look: "system" }),
    prompt !== undefined && h("div.turn.user", null, h("h3", null, "User"), bubble(`prompt ${step.id}`, prompt)),
    batched(`turns ${step.id}`, turns, turn, 200));
}

const bubble = (key, text) => h("p.bubble.prose", null, clipped(key, asText(text)));

function modelTurn(node, rowLink) {
  const { row } = node;
  const facts = [row.totals && `tokens: ${totals(row.totals)}`, duration(elapsed(row))].filter(Boolean);
  return h("div.turn.model.sort-model", { key: node.id },
    h("span.sort", null, icon("model")),
    h("p.byline", null,
      h("strong", null, asText(row.model)),
      h("a", { href: rowLink(node) }, row.name),
      facts.map((fact) => h("span", null, fact))),
    row.reply !== undefined && bubble(`reply ${node.id}`, row.reply),
    row.status === "running" && h("p.bubble.muted.thinking", null, icon("running"), "Waiting for the model…"),
    row.error && h("p.bubble.prose.fault", null, clipped(`fault ${node.id}`, row.error)));
}

function toolCall(node, rowLink) {
  const { row } = node;
  const key = `tool ${node.id}`;
  const given = namedValues(row.arguments);
  const summary = [
    h("code.tool-name", null, row.tool),
    h("code.gist", null, shortened(given, GIST_CHARS)),
    h("span.aside.muted", null, row.status === "success" ? duration(row.duration_ms) : words(row.status)),
    h("span.mark", { class: `is-${lookOf(row.status)}` }, icon(lookOf(row.status))),
  ];
  const operation = node.children.find((child) => child.isOperation);
  const content = () => [
    given && [h("h3", null, "Arguments"), members(`${key} arguments`, row.arguments)],
    row.result !== undefined && [h("h3", null, "Result"), valueBlock(`${key} result`, row.result)],
    row.error && [h("h3", null, "Error"), h("p.fault", null, clipped(`${key} error`, row.error))],
    h("a", { href: rowLink(operation ?? node) }, `Open ${(operation ?? node).row.name}`),
  ];
  return h("div.turn.call", { key: node.id }, fold(key, summary, content, { atFirst: row.status === "error" }));
}
