// The part of a project's graph that a run went through.

import { graphExplorer } from "./explorer.js";
import { edgeOf, nodeKey } from "./model.js";

const TELLING_STATUSES = ["error", "waiting", "running", "interrupted"];

/** Gives the view of a run's Path tab. */
export function pathTab(project) {
  const explorer = graphExplorer(project);
  return (tree, rowLink) => explorer({ rowLink, pathIn: (model) => (tree.path ??= pathOf(tree, model)) });
}

/**
 * `nodes` and `edges` are those that were taken, and `unforeseen` the edges among them that the graph lacks.
 * `visits` has, for each operation, a `count` and the row that is `shown`. `gone` names those that the graph lacks.
 */
function pathOf(tree, model) {
  const [visits, hops, gone] = [new Map(), new Map(), new Set()];
  const operationOf = ({ operation }) => model.nodes.get(nodeKey("operation", operation.name));
  for (const call of tree.nodes.values()) {
    if (!call.isOperation) continue;
    const node = operationOf(call);
    if (!node) {
      gone.add(call.row.name);
      continue;
    }
    const visit = visits.get(node) ?? { count: 0, shown: call };
    const tells = ({ row }) => TELLING_STATUSES.includes(row.status);
    visits.set(node, { count: visit.count + 1, shown: tells(call) && !tells(visit.shown) ? call : visit.shown });
    const caller = call.follows ?? call.parent;
    const from = caller && operationOf(caller);
    const kinds = from && likelyKinds(call, caller);
    if (from) hops.set(JSON.stringify([from.key, node.key, kinds]), [from, node, kinds]);
  }
  const leaving = Map.groupBy(model.edges, (edge) => edge.from);
  const taken = new Map([...hops.values()].flatMap((hop) => edgesFor(leaving, ...hop)).map((edge) => [edge.key, edge]));
  const edges = new Set(taken.values());
  const nodes = new Set([...visits.keys(), ...[...edges].map((edge) => edge.to)]);
  const unforeseen = [...edges].filter((edge) => !leaving.get(edge.from)?.includes(edge));
  return { visits, nodes, edges, unforeseen, gone: [...gone] };
}

/** The log does not name the edge by which an operation was reached. These are the kinds that fit, the best first. */
function likelyKinds(call, caller) {
  if (call.action) return [call.action];
  if (caller.row.role === "tool") return ["tool"];
  if (isInUndo(caller)) return ["undo", "call"];
  if (caller.isOperation || caller.row.kind === "approval") return ["notify"];
  return isInHandler(caller) ? ["on_error", "call", "notify"] : ["call", "on_error", "notify"];
}

const isInUndo = (step) => !step.isOperation && (step.row.role === "undo" || isInUndo(step.parent));

/** A handler's steps are the children of a failed step that come after the last one that failed. */
function isInHandler(step) {
  const { parent } = step;
  if (!parent || parent.isOperation) return false;
  if (parent.row.error) parent.lastFailed ??= parent.children.findLast(({ row }) => row.status === "error")?.id ?? 0;
  return step.id > parent.lastFailed || isInHandler(parent);
}

/** The log has no rows for named scripts, so a call without an edge of its own went through the nearest ones. */
function edgesFor(leaving, from, to, kinds) {
  const ways = new Map([[from, []]]);
  for (const [node, way] of ways) {
    const edges = (leaving.get(node) ?? []).filter(({ kind }) => kinds.includes(kind));
    for (const edge of edges.sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind))) {
      if (edge.to === to) return [...way, edge];
      if (edge.to.kind === "script" && !ways.has(edge.to)) ways.set(edge.to, [...way, edge]);
    }
  }
  const computing = kinds.includes("call") && [...ways.keys()].find((node) => node.calls_any);
  return computing ? [...ways.get(computing), edgeOf(computing, to, "call", true)] : [edgeOf(from, to, kinds[0])];
}
