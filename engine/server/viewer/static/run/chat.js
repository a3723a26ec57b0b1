// An agent's conversation, read from the rows of its model calls and tool calls.

import { h } from "../dom.js";
import { asText, counted, duration, elapsed, namedValues, sentence, shortened, totals, words } from "../format.js";
import { batched, fold } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { clipped, members, valueBlock } from "../parts/value.js";
import { attemptsOf } from "./tree.js";
import { wholeRow } from "./whole.js";

const GIST_CHARS = 160;

export function conversation(step, log, rowLink) {
  const turns = step.children.filter(({ row }) => row.role === "model" || row.role === "tool");
  const { prompt, system, attachments } = turns[0].row;
  const turn = (node) => (node.row.role === "model" ? modelTurn(node, rowLink) : toolCall(node, log, rowLink));
  const wholeSystem = () => {
    const { row, offer } = wholeRow(turns[0], log, { atOnce: true });
    return [h("p.prose", null, clipped(`system text ${step.id}`, asText(row.system))), offer];
  };
  return h("section.chat", { "aria-label": "Conversation" },
    system && fold(`system ${step.id}`, ["System prompt", h("span.gist", null, shortened(asText(system), GIST_CHARS))],
      wholeSystem, { look: "system" }),
    prompt !== undefined && h("div.turn.user", null, h("h3", null, "User"), bubble(`prompt ${step.id}`, prompt),
      attachments && h("p.muted", null, `Attached: ${attachments.join(", ")}`)),
    batched(`turns ${step.id}`, turns, turn, 200));
}

const bubble = (key, text) => h("p.bubble.prose", null, clipped(key, asText(text)));

function modelTurn(node, rowLink) {
  const { row } = node;
  const attempts = attemptsOf(node).length;
  const facts = [
    row.totals && `tokens: ${totals(row.totals)}`,
    duration(elapsed(row)),
    attempts > 1 && counted(attempts, "attempt"),
  ].filter(Boolean);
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

function toolCall(node, log, rowLink) {
  const { row } = node;
  const key = `tool ${node.id}`;
  const given = namedValues(row.arguments);
  const summary = [
    h("code.tool-name", null, row.tool),
    h("code.gist", null, shortened(given, GIST_CHARS)),
    row.totals && h("span.aside.muted", null, totals(row.totals)),
    h("span.aside.muted", null, row.status === "success" ? duration(row.duration_ms) : words(row.status)),
    h("span.mark", { class: `is-${lookOf(row.status)}` }, icon(lookOf(row.status))),
  ];
  const operation = node.children.find((child) => child.isOperation);
  const content = () => {
    const { row: whole, offer } = wholeRow(node, log, { atOnce: true });
    return [
      row.reason && h("p.muted.prose", null, sentence(row.reason)),
      given && [h("h3", null, "Arguments"), members(`${key} arguments`, whole.arguments)],
      row.result !== undefined && [h("h3", null, "Result"), valueBlock(`${key} result`, whole.result)],
      row.error && [h("h3", null, "Error"), h("p.fault", null, clipped(`${key} error`, row.error))],
      offer,
      h("a", { href: rowLink(operation ?? node) }, `Open ${(operation ?? node).row.name}`),
    ];
  };
  return h("div.turn.call", { key: node.id }, fold(key, summary, content, { atFirst: row.status === "error" }));
}
