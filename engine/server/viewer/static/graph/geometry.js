// Sizes, places and curves for a project's graph, in the direction that fits the window better.

import { shortened, words } from "../format.js";
import { layOut } from "./layout.js";

const NODE_HEIGHT = 44;
// For the icon before a name, and the status after it.
const NODE_PADDING = 78;
const LABEL_HEIGHT = 18;
const PORT_GAP = 12;
const ARROW_GAP = 3;
const MAX_NAME_CHARS = 36;
const ruler = document.createElement("canvas").getContext("2d");

export const nodeKey = (kind, name) => `${kind} ${name}`;

/** Gives `{width, height, nodes, edges}`. A node and an edge's `label` have `x`, `y`, `width`, `height` and `text`. */
export function geometryOf(graph, room) {
  const sideways = arrange(graph, true);
  if (sideways.width <= room * 1.15) return sideways;
  const downwards = arrange(graph, false);
  return downwards.width < sideways.width ? downwards : sideways;
}

function arrange(graph, isSideways) {
  const family = getComputedStyle(document.body).fontFamily;
  const box = (text, font, padding, height) => {
    ruler.font = `${font} ${family}`;
    const width = Math.ceil(ruler.measureText(text).width) + padding;
    return { text, width, height, length: isSideways ? width : height, breadth: isSideways ? height : width };
  };
  const nodes = new Map(graph.nodes.map((node) => [
    nodeKey(node.kind, node.name),
    { ...node, ...box(shortened(node.name, MAX_NAME_CHARS), "600 13px", NODE_PADDING, NODE_HEIGHT) },
  ]));
  const edges = graph.edges.map((edge) => ({
    source: edge,
    from: nodes.get(nodeKey(edge.from_kind, edge.from)),
    to: nodes.get(nodeKey(edge.to_kind, edge.to)),
    label: box(words(edge.kind), "11px", 16, LABEL_HEIGHT),
  }));
  const size = layOut([...nodes.values()], edges);
  const point = (along, across) => (isSideways ? [along, across] : [across, along]);
  for (const node of isSideways ? nodes.values() : []) node.width = node.length = node.thickness;
  for (const one of [...nodes.values(), ...edges.map(({ label }) => label)]) {
    [one.x, one.y] = point(one.along - one.length / 2, one.across - one.breadth / 2);
  }
  spreadPorts(edges);
  for (const edge of edges) edge.curve = curveOf(edge, point);
  const [width, height] = point(size.length, size.breadth);
  return { width, height, nodes: [...nodes.values()], edges };
}

/** Edges meet a node side by side, in the order of where they lead. */
function spreadPorts(edges) {
  const ports = edges.flatMap((edge) => {
    const { route } = edge;
    const leaving = { box: route[0], side: 1, towards: route[1].across };
    const arriving = { box: route.at(-1), side: -1, towards: route.at(-2).across };
    edge.ports = [leaving, edge.from === edge.to ? { ...leaving } : arriving];
    return edge.ports;
  });
  for (const [box, ofBox] of Map.groupBy(ports, (port) => port.box)) {
    for (const onSide of Map.groupBy(ofBox, (port) => port.side).values()) {
      const gap = Math.min(PORT_GAP, (box.breadth - 12) / onSide.length);
      onSide.sort((a, b) => a.towards - b.towards).forEach((port, index) => {
        port.along = box.along + (port.side * box.length) / 2;
        port.across = box.across + (index - (onSide.length - 1) / 2) * gap;
      });
    }
  }
}

function curveOf({ route, ports, from, to, isBackward, label }, point) {
  const [first, last] = ports.map(({ along, across }) => [along, across]);
  const through = (box) => [-1, 1].map((side) => [box.along + (side * box.thickness) / 2, box.across]);
  const stops = from === to
    ? [first, [label.along, label.across - 6], [label.along, label.across + 6], last]
    : [first, ...route.slice(1, -1).flatMap(through), last];
  if (isBackward) stops.reverse();
  stops.at(-1)[0] += isBackward ? ARROW_GAP : -ARROW_GAP;
  const bends = stops.slice(1).map(([along, across], index) => {
    const middle = (stops[index][0] + along) / 2;
    return `C${point(middle, stops[index][1])} ${point(middle, across)} ${point(along, across)}`;
  });
  return `M${point(...stops[0])}${bends.join("")}`;
}
