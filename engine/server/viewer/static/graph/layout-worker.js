// Runs dagre away from the page, which stays usable while a large graph is laid out.

import { Graph, graphlib, layout } from "../vendor/dagre-3.1.5.js";

const SIDEWAYS = { rankdir: "LR", nodesep: 9, edgesep: 4 };
const DOWNWARDS = { rankdir: "TB", nodesep: 18, edgesep: 12, ranksep: 56 };
// dagre's search for fewer crossings can scatter what the order of the project's files has kept together.
const ORDERS = [{}, { disableOptimalOrderHeuristic: true }];
const GROUP_GAP = 24;
const MAX_NODES_DOWNWARDS = 30;

// It is given nodes with sizes, edges between their numbers, and the room on screen.
onmessage = ({ data: { nodes, edges, room } }) => {
  const scaleOf = ({ width, height }) => Math.min(room.width / width, room.height / height, 1);
  const best = (isSideways) => {
    const tries = ORDERS.map((options) => arrange(nodes, edges, room, isSideways, options));
    return tries.sort((a, b) => spreadOf(a) - spreadOf(b))[0];
  };
  const sideways = best(true);
  const downwards = nodes.length <= MAX_NODES_DOWNWARDS && best(false);
  postMessage(downwards && scaleOf(downwards) > scaleOf(sideways) * 1.2 ? downwards : sideways);
};

/** How far apart, across the flow, the nodes are that belong together. */
function spreadOf({ nodes, edges, isSideways }) {
  const across = isSideways ? "y" : "x";
  const gapOf = ({ from, to, isToHub }) => (isToHub ? 0 : Math.abs(nodes[from][across] - nodes[to][across]));
  return edges.reduce((sum, edge) => sum + gapOf(edge), 0);
}

/** Each node gets the `group` of all that it is connected to, and all places are relative to their group. */
function arrange(nodes, edges, room, isSideways, options) {
  const whole = new Graph({ multigraph: true });
  [nodes, edges] = structuredClone([nodes, edges]);
  nodes.forEach((node, index) => whole.setNode(`${index}`, node));
  edges.forEach((edge, index) => whole.setEdge(`${edge.from}`, `${edge.to}`, edge, `${index}`));
  const groups = graphlib.alg.components(whole).map((members) => {
    const group = isSideways ? { ...SIDEWAYS, ranksep: room.layerGap } : { ...DOWNWARDS };
    const ids = new Set(members);
    const part = whole.filterNodes((id) => ids.has(id)).setGraph(group);
    layout(part, options);
    for (const id of ids) part.node(id).group = group;
    return group;
  });
  return { nodes, edges, isSideways, ...stack(groups, room) };
}

/** dagre would put all groups in one long column. This fills several, to come near the shape of the room. */
function stack(groups, room) {
  const area = groups.reduce((sum, { width, height }) => sum + (width + GROUP_GAP) * (height + GROUP_GAP), 0);
  const tallest = Math.max(Math.sqrt((area * room.height) / room.width), ...groups.map((group) => group.height));
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const group of groups.toSorted((a, b) => b.width - a.width)) {
    if (y + group.height > tallest) [x, y] = [width + GROUP_GAP, 0];
    Object.assign(group, { x, y });
    [width, height] = [Math.max(width, x + group.width), Math.max(height, y + group.height)];
    y += group.height + GROUP_GAP;
  }
  return { width, height };
}
