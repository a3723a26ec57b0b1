// The open row: its heading, and below that its details or its variables.

import { h } from "../dom.js";
import { asText, dateTime, duration, elapsed, sentence, shortened, totals, words } from "../format.js";
import { icon } from "../parts/icons.js";
import { empty } from "../parts/states.js";
import { statusBadge } from "../parts/status.js";
import { copyButton } from "../parts/value.js";
import { may } from "../user.js";
import { rowDetail } from "./detail.js";
import { forkForm } from "./fork.js";
import { ancestorsOf, itemName, sortOf } from "./tree.js";
import { variablesPanel } from "./variables.js";

export function rowPane() {
  const variables = variablesPanel();
  const fork = forkForm();
  return (node, { log, rowLink, panel, panelLink }) => {
    const showsVariables = panel === "variables";
    const tab = (label, isCurrent, href) => h("a", { href, "aria-current": isCurrent ? "page" : null }, label);
    const mayFork = may("admin") && node.row.status !== "not_run";
    return h("section.detail", { key: node.id, "aria-label": "Details", tabindex: 0 },
      h("header", { class: `sort-${sortOf(node)}` },
        heading(node, rowLink),
        h("nav.tabs", { "aria-label": "Views of the step" },
          tab("Details", !showsVariables, panelLink(undefined)),
          tab("Variables", showsVariables, panelLink("variables")),
          mayFork && fork.button(node))),
      fork.view(node, log, rowLink),
      showsVariables ? variables(node, log, rowLink) : rowDetail(node, log, rowLink));
  };
}

export function unknownRow(wanted, tree, rowLink) {
  const distance = (node) => Math.abs(node.id - Number(wanted));
  const nearest = [...tree.nodes.values()].reduce((best, node) => (distance(node) < distance(best) ? node : best));
  const title = `This run has no row ${shortened(wanted, 40)}${tree.log.status === "running" ? " yet" : ""}`;
  const way = h("a.button", { href: rowLink(nearest) }, `Open row ${nearest.id}`);
  return h("section.detail", { "aria-label": "Details" },
    empty("search", title, `The nearest is row ${nearest.id}, ${nearest.row.name}.`, way));
}

function heading(node, rowLink) {
  const { row } = node;
  const above = ancestorsOf(node).filter((ancestor) => ancestor.isOperation).slice(-3);
  const linkTo = (other) => h("a", { href: rowLink(other) }, other.row.name);
  const facts = [
    h("span", null, `row ${node.id}`),
    row.kind && row.kind !== row.name && h("span", null, row.kind),
    row.model && h("span", null, asText(row.model), row.provider && ` (${asText(row.provider)})`),
    row.file && h("code", null, `${row.file}:${row.line}`),
    above.length > 0 && h("span", null, "in ", above.map((one, index) => [index > 0 && " › ", linkTo(one)])),
    node.follows && h("span", null, `${sentence(words(node.action))} of `, linkTo(node.follows)),
    h("span", { title: `Started ${dateTime(row.started)}` }, duration(elapsed(row))),
    row.totals && h("span", null, `${"input_tokens" in row.totals ? "tokens: " : ""}${totals(row.totals)}`),
  ];
  const item = ({ row: { item }, id }) =>
    h("p.item", { key: id },
      h("span.tag", null, itemName(item)),
      h("code.gist", { title: item.preview }, item.preview));
  return [
    h("div", null,
      h("span.sort", null, icon(sortOf(node))),
      h("h2", null, row.name),
      statusBadge(row.status),
      copyButton(`link ${node.id}`, "Copy a link to this step", () => new URL(rowLink(node), location).href, "link")),
    h("p.muted", null, facts),
    [...ancestorsOf(node), node].filter((one) => one.beginsItem).slice(-3).map(item),
  ];
}
