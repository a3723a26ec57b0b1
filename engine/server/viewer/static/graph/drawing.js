// A laid-out graph as SVG.

import { h } from "../dom.js";
import { counted, number, words } from "../format.js";
import { ICONS, icon } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { LINE_HEIGHT } from "./layout.js";

const EDGE_KINDS = ["call", "tool", "on_success", "on_failure", "on_error", "undo", "notify"];
export const TRIGGER_ICONS = { api: "http", chat: "http", schedule: "waiting", mcp: "tool", entry: "play" };

const iconNameOf = ({ kind, triggers }) =>
  TRIGGER_ICONS[triggers?.[0]?.kind] ?? (kind === "connection" ? "link" : kind);
export const iconOf = (node) => icon(iconNameOf(node));
export const visitText = ({ shown, count }) => `${words(shown.row.status)}, ${counted(count, "call")}`;

export const arrowheads = () =>
  h("defs", null, [...EDGE_KINDS, "missed"].map((kind) => {
    const frame = { viewBox: "0 0 8 8", refX: 6, refY: 4, markerWidth: 8, markerHeight: 8 };
    return h(`marker.edge-${kind}`, { id: `arrow-${kind}`, orient: "auto", markerUnits: "userSpaceOnUse", ...frame },
      h("path", { d: "M0 0L8 4L0 8z" }));
  }));

/** With `choice`, all that does not belong to it is dimmed. With `path`, what the run did not reach is faint. */
export function shapes({ boxes, routes }, choice, path, linkTo) {
  const lightOf = (part, lit) => choice && (lit.has(part) ? "lit" : "dimmed");
  const edges = [...routes].map(([edge, route]) => {
    const isTaken = path?.edges.has(edge);
    const kind = path && !isTaken ? "missed" : EDGE_KINDS.includes(edge.kind) ? edge.kind : "call";
    const marks = [edge.computed && "computed", route.isToHub && "to-hub", isTaken && "taken"];
    const look = [`edge-${kind}`, ...marks, lightOf(edge, choice?.edges)].filter(Boolean).join(" ");
    return { edge, route, kind, look, isOnTop: choice ? choice.edges.has(edge) : !!isTaken };
  });
  const layers = [false, true].map((isOnTop) => edges.filter((one) => one.isOnTop === isOnTop));
  return [
    layers.map((layer) => [layer.map(edgeShape), layer.map(labelShape)]),
    [...boxes].map(([node, box]) =>
      nodeShape(node, box, path, linkTo(node), node === choice?.node ? "lit chosen" : lightOf(node, choice?.nodes))),
  ];
}

function edgeShape({ edge, route, kind, look }) {
  return h("g.edge", { key: edge.key, class: look },
    h("title", null, `${edge.from.name} → ${edge.to.name} (${edge.text})`),
    h("path", { d: route.curve, "marker-end": `url(#arrow-${kind})` }));
}

function labelShape({ edge, route: { label }, look }) {
  return label && h("g.edge-label", { key: edge.key, class: look, transform: `translate(${label.x} ${label.y})` },
    h("rect", { width: label.width, height: label.height, rx: 4 }),
    h("text", { x: label.width / 2, y: label.height / 2 }, edge.text));
}

function nodeShape(node, { x, y, width, height, lines }, path, href, light) {
  const visit = path?.visits.get(node);
  const status = visit && lookOf(visit.shown.row.status);
  const isMissed = path && !path.nodes.has(node);
  const outcome = visit ? visitText(visit) : isMissed && node.kind === "operation" && "not reached";
  const label = [node.name, outcome].filter(Boolean).join(": ");
  const looks = [`node-${node.kind}`, light, visit && `visited is-${status}`, isMissed && "missed"];
  const top = height / 2 - ((lines.length + !!node.calls_any - 1) * LINE_HEIGHT) / 2;
  const glyph = (name) => h("path.glyph", { d: ICONS[name], transform: `translate(8 ${height / 2 - 8})` });
  const told = [label, node.description, ...node.triggers.map(({ text }) => text)].filter(Boolean).join("\n");
  const isChosen = light === "lit chosen";
  return h("a", { key: node.key, href, "data-node": node.key, "aria-label": label, "aria-current": isChosen || null },
    h("title", null, told),
    h("g.node", { class: looks.filter(Boolean).join(" "), transform: `translate(${x} ${y})` },
      h("rect", { width, height, rx: node.kind === "script" ? 14 : 6 }),
      glyph(status ?? iconNameOf(node)),
      h("text", null, lines.map((line, index) => h("tspan", { x: 30, y: top + index * LINE_HEIGHT }, line))),
      node.calls_any && h("text.note", { x: 30, y: top + lines.length * LINE_HEIGHT }, "has a computed call"),
      visit?.count > 1 && h("text.times", { x: width - 6 }, `×${number(visit.count)}`)));
}

/** A sample of each kind of edge that is drawn. */
export function legend({ routes }) {
  const samples = new Map([...routes.keys()].map((edge) => [edge.text, edge]));
  const order = ({ kind, computed }) => EDGE_KINDS.indexOf(kind) + computed / 2;
  return h("ul.legend", { "aria-label": "Kinds of edge" },
    [...samples.values()].sort((a, b) => order(a) - order(b)).map(({ kind, computed, text }) =>
      h("li", null,
        h("svg", { class: `edge-${kind}${computed ? " computed" : ""}`, viewBox: "0 0 20 4", "aria-hidden": true },
          h("path", { d: "M0 2h20" })),
        text)));
}
