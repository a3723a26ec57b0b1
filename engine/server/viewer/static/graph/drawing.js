// A project's graph as SVG.

import { h } from "../dom.js";
import { counted, words } from "../format.js";
import { ICONS } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { geometryOf } from "./geometry.js";

const MARGIN = 36;
const MAX_ROOM = 1100;
const SMALLEST_SCALE = 0.75;
const EDGE_KINDS = ["call", "tool", "on_success", "on_failure"];
let known = {};

/** `linkOf(name)` gives where an operation leads, if anywhere. With `path`, what the run did not reach is faint. */
export function graphDrawing(project, linkOf, path = null) {
  const room = Math.min(innerWidth - MARGIN * 3, MAX_ROOM);
  if (known.project !== project || known.room !== room) {
    known = { project, room, geometry: geometryOf(project.graph, room) };
  }
  const { nodes, edges } = known.geometry;
  const [width, height] = [known.geometry.width + MARGIN * 2, known.geometry.height + MARGIN * 2];
  const descriptions = new Map(project.operations.map(({ name, description }) => [name, description]));
  const isMissed = (edge) => !!path && !path.edges.has(edge.source);
  const hasScripts = nodes.some(({ kind }) => kind === "script");
  const shapeOf = (node) =>
    node.kind === "script" ? scriptShape(node, path) : operationShape(node, path, linkOf(node.name), descriptions);
  return h("figure.card.graph", null,
    h("div.graph-scroller", { tabindex: 0, role: "group", "aria-label": "Graph of the project" },
      h("svg", {
        viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}`,
        style: { "max-width": `${width}px`, "min-width": `${width * SMALLEST_SCALE}px` },
      },
        h("defs", null, [...EDGE_KINDS, "missed"].map(arrowhead)),
        edges.toSorted((a, b) => isMissed(b) - isMissed(a)).map((edge) => edgeShape(edge, isMissed(edge), !!path)),
        nodes.map(shapeOf))),
    path && h("figcaption.muted", null,
      "This run's path is in colour, on the project as the server has it now.",
      hasScripts && " The log does not say whether a named script ran, unless it called an operation."));
}

function arrowhead(kind) {
  const frame = { viewBox: "0 0 8 8", refX: 6, refY: 4, markerWidth: 8, markerHeight: 8 };
  return h(`marker.edge-${kind}`, { id: `arrow-${kind}`, orient: "auto", markerUnits: "userSpaceOnUse", ...frame },
    h("path", { d: "M0 0L8 4L0 8z" }));
}

function edgeShape({ source, curve, label }, isMissed, hasPath) {
  const look = isMissed ? "missed" : source.kind;
  return h("g.edge", { class: `edge-${look}${hasPath && !isMissed ? " taken" : ""}` },
    h("title", null, `${source.from} → ${source.to} (${words(source.kind)})`),
    h("path", { d: curve, "marker-end": `url(#arrow-${look})` }),
    h("rect", { x: label.x, y: label.y, width: label.width, height: label.height, rx: label.height / 2 }),
    h("text", { x: label.x + label.width / 2, y: label.y + label.height / 2 }, label.text));
}

function operationShape(node, path, href, descriptions) {
  const visit = path?.visits.get(node.name);
  const status = visit?.shown.row.status;
  const told = visit ? `${words(status)}, ${counted(visit.count, "call")}` : path && "not reached";
  const label = [node.name, told].filter(Boolean).join(": ");
  return h(href ? "a" : "g", { href, "aria-label": label },
    h("title", null, [label, descriptions.get(node.name)].filter(Boolean).join("\n")),
    nodeShape(node, visit ? `visited is-${lookOf(status)}` : path && "missed",
      visit && glyph(lookOf(status), node.width - 28, node),
      visit?.count > 1 && h("text.times", { x: node.width - 4, y: -8 }, `×${visit.count}`)));
}

function scriptShape(node, path) {
  return h("g", null,
    h("title", null, `Script: ${node.name}`),
    nodeShape(node, path && !path.scripts.has(node.name) && "missed"));
}

function nodeShape(node, look, ...extras) {
  const { x, y, width, height } = node;
  return h(`g.node.node-${node.kind}`, { class: look, transform: `translate(${x} ${y})` },
    h("rect", { width, height, rx: node.kind === "script" ? height / 2 : 9 }),
    glyph(node.kind, 14, node),
    h("text", { x: 38, y: height / 2 }, node.text),
    extras);
}

const glyph = (name, x, node) =>
  h("path.glyph", { d: ICONS[name], transform: `translate(${x} ${node.height / 2 - 8})` });
