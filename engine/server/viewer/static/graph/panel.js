// Beside the drawing: what is chosen, with its relations and steps, or else a list to choose from.

import { link } from "../address.js";
import { h } from "../dom.js";
import { number, sentence } from "../format.js";
import { batched } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { TRIGGER_ICONS, iconOf, visitText } from "./drawing.js";
import { nearest } from "./search.js";

const HANDLERS = ["on_success", "on_failure", "on_error", "undo", "notify"];
const LISTED_AT_ONCE = 25;
const FEW_LISTED = 8;

/** `linkTo` takes anything with a `kind` and a `name`. */
export function choicePanel(model, choice, { path, linkTo, rowLink, close }) {
  const { kind, name, node, nodes } = choice;
  const visit = path?.visits.get(node);
  return h("section.graph-panel", { key: `${kind} ${name}`, ref: arrive, tabindex: -1, "aria-label": "Details" },
    h("header", null,
      h("h2", null, name),
      h("button.button.quiet.small", { onclick: close, "aria-label": "Close the details", title: "Esc" }, "✕"),
      h("p.muted", null, nodes.size > 0 && sentence(kind), node && [" · ", place(node)])),
    !nodes.size && unknown(model, choice, linkTo),
    node?.description && h("p.prose", null, node.description),
    node?.kind === "operation" && path &&
      h("p.muted", null, visit ? `In this run: ${visitText(visit)}.` : "This run did not reach it."),
    node?.kind === "operation" && h("div.buttons", null,
      visit && h("a.button.small", { href: rowLink(visit.shown) }, "Open in the timeline"),
      h("a.button.small", { href: link(["runs"], { operation: name }) }, "Its runs")),
    node ? [relations(choice, linkTo), steps(node)] : users(choice, linkTo));
}

/** A link that led here from the last panel has gone with it. On a phone, it may have been far down the page. */
function arrive(panel) {
  if (document.activeElement === document.body) panel.focus({ preventScroll: true });
  if (panel.getBoundingClientRect().top < 0) panel.parentElement.scrollIntoView();
}

export function indexPanel(model, linkTo) {
  const sorted = [...model.nodes.values()].sort((a, b) => a.name.localeCompare(b.name));
  const { started = [], others = [] } = Object.groupBy(sorted, (node) => (node.triggers[0] ? "started" : "others"));
  const entries = (nodes) => nodes.map((node) => entry(node, linkTo));
  return h("section.graph-panel", { key: "index", "aria-label": "All operations" },
    h("header", null, h("p.muted", null, "Choose an operation here, in the drawing or by search.")),
    list("With a trigger", entries(started)),
    list(started.length ? "Without a trigger" : "Operations", entries(others)));
}

const place = ({ file, line }) => h("span.mono", null, `${file}:${line}`);

function entry(part, linkTo, note, shown = iconOf(part), text = part.name) {
  return h("li", null, shown, h("a", { href: linkTo(part) }, text), note);
}

/** A few keep the order of the project's files. Among many, a name is found by the alphabet. */
function inOrder(items, partOf = (one) => one) {
  return items.length > FEW_LISTED ? items.sort((a, b) => partOf(a).name.localeCompare(partOf(b).name)) : items;
}

function list(title, entries) {
  return entries.length > 0 && h("section", { "aria-label": title },
    h("h3", null, title, entries.length > 3 && ` (${number(entries.length)})`),
    h("ul.related", null, batched(`graph ${title}`, entries, (one) => one, LISTED_AT_ONCE)));
}

function relations({ node, edges }, linkTo) {
  const related = (end, wanted, isPlain) =>
    inOrder([...edges].filter(wanted), (edge) => edge[end]).map((edge) =>
      entry(edge[end], linkTo, edge.text !== isPlain && h("span.tag", { class: `edge-${edge.kind}` }, edge.text)));
  const leaving = (isOfKind, plain) => related("to", ({ from, kind }) => from === node && isOfKind(kind), plain);
  const anything = (node.calls_any ?? []).map((kind) =>
    h("li", null, icon(kind), h("span", null, `Any ${kind}`), h("span.tag", null, "computed call")));
  return [
    list("Triggers", node.triggers.map(({ kind, text }) =>
      entry({ kind: "trigger", name: kind }, linkTo, h("span.tag", null, kind), icon(TRIGGER_ICONS[kind]), text))),
    list("Callers", related("from", ({ to }) => to === node, "call")),
    list("Calls", [...leaving((kind) => kind !== "tool" && !HANDLERS.includes(kind), "call"), ...anything]),
    list("Tools", leaving((kind) => kind === "tool", "tool")),
    list("Handlers", leaving((kind) => HANDLERS.includes(kind))),
    list("Connections", node.connections.map((name) => entry({ kind: "connection", name }, linkTo))),
  ];
}

/** A line that wraps goes on further in than it began, so the indentation can still be read. */
function source(yaml) {
  const indentOf = (text) => Math.min(text.match(/^[ -]*/)[0].length + 2, 24);
  const line = (text) => h("span", { style: { "--indent": `${indentOf(text)}ch` } }, text);
  return h("pre", null, yaml.split(/(?<=\n)/).map(line));
}

function steps(node) {
  if (node.kind === "script") return h("section", { "aria-label": "YAML" }, h("h3", null, "YAML"), source(node.yaml));
  const step = (one) =>
    h("li", null,
      h("p", null, h("strong", null, one.name), one.name !== one.kind && h("span.tag", null, one.kind), place(one)),
      source(one.yaml));
  return h("section", { "aria-label": "Steps" },
    h("h3", null, "Steps"),
    h("ol.written-steps", null, batched("graph steps", node.steps, step)),
    !node.steps.length && h("p.muted", null, "It has none."));
}

function users({ kind, name, nodes }, linkTo) {
  const triggerOf = ({ triggers }) => kind === "trigger" && triggers.find((one) => one.kind === name);
  return list(kind === "trigger" ? "Starts" : "Used by", inOrder([...nodes]).map((node) =>
    entry(node, linkTo, triggerOf(node) && h("span.tag", null, triggerOf(node).text))));
}

function unknown(model, { kind, name }, linkTo) {
  const near = nearest(model, name);
  return h("p", { role: "alert" },
    `The graph has no ${kind} "${name}".`,
    near && [" Did you mean ", h("a", { href: linkTo(near) }, near.name), "?"]);
}
