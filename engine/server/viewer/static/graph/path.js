// The part of a project's graph that a run went through.

import { nodeKey } from "./geometry.js";

const TELLING_STATUSES = ["error", "waiting", "running", "interrupted"];

/** `visits` has, by operation, a `count` and the node that is `shown`. `edges` and `scripts` are those taken. */
export function pathOf(tree, graph) {
  const [visits, hops] = [new Map(), new Map()];
  for (const node of tree.nodes.values()) {
    if (!node.isOperation) continue;
    const { name, status } = node.row;
    const visit = visits.get(name) ?? { count: 0, shown: node };
    if (TELLING_STATUSES.includes(status) && !TELLING_STATUSES.includes(visit.shown.row.status)) visit.shown = node;
    visits.set(name, { ...visit, count: visit.count + 1 });
    const caller = node.follows ?? node.parent;
    const hop = caller && [caller.operation.name, name, node.action ?? (caller.row.role === "tool" ? "tool" : "call")];
    if (hop) hops.set(JSON.stringify(hop), hop);
  }
  const leaving = Map.groupBy(graph.edges, (edge) => nodeKey(edge.from_kind, edge.from));
  const edges = new Set([...hops.values()].flatMap((hop) => edgesFor(leaving, ...hop)));
  const scripts = new Set([...edges].filter((edge) => edge.to_kind === "script").map((edge) => edge.to));
  return { visits, edges, scripts };
}

/** The log has no rows for named scripts, so a call without an edge of its own went through the nearest ones. */
function edgesFor(leaving, from, to, kind) {
  const ways = new Map([[nodeKey("operation", from), []]]);
  for (const [key, way] of ways) {
    for (const edge of leaving.get(key) ?? []) {
      if (edge.to_kind === "operation" && edge.to === to && edge.kind === kind) return [...way, edge];
      const next = nodeKey(edge.to_kind, edge.to);
      if (edge.to_kind === "script" && !ways.has(next)) ways.set(next, [...way, edge]);
    }
  }
  return [];
}
