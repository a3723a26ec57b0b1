// A project's graph and its outline, joined, and the part of it that an address chooses.

import { words } from "../format.js";

export const nodeKey = (kind, name) => `${kind} ${name}`;
/** What an address can choose. A connection or a kind of trigger stands for the nodes that have it. */
export const CHOICES = ["operation", "script", "connection", "trigger"];

/** `nodes` is by key. An edge's `from` and `to` are nodes. */
export function modelOf(graph, outline) {
  const details = new Map(outline.nodes.map((node) => [nodeKey(node.kind, node.name), node]));
  const nodes = new Map(graph.nodes.map((node) => {
    const key = nodeKey(node.kind, node.name);
    return [key, { key, ...node, ...details.get(key) }];
  }));
  const edges = graph.edges.map(({ from, from_kind, to, to_kind, kind, computed }) =>
    edgeOf(nodes.get(nodeKey(from_kind, from)), nodes.get(nodeKey(to_kind, to)), kind, computed));
  return { nodes, edges };
}

export function edgeOf(from, to, kind, computed = false) {
  const text = computed ? `computed ${kind}` : words(kind);
  return { key: JSON.stringify([from.key, to.key, kind]), from, to, kind, computed, text };
}

/** The `kind` and `name` that are chosen, its `node` if it is one, and the `nodes` and `edges` that belong to it. */
export function choiceOf(model, kind, name) {
  const node = model.nodes.get(nodeKey(kind, name));
  const edges = model.edges.filter(({ from, to }) => from === node || to === node);
  const hasIt = ({ connections, triggers }) =>
    (kind === "connection" && connections.includes(name)) ||
    (kind === "trigger" && triggers.some((one) => one.kind === name));
  const nodes = node ? [node, ...edges.flatMap(({ from, to }) => [from, to])] : [...model.nodes.values()].filter(hasIt);
  return { kind, name, node, nodes: new Set(nodes), edges: new Set(edges) };
}
