// A run's log as one tree of operations and steps.

const ROUNDING_MS = 2;
const UNFINISHED = ["running", "waiting", "interrupted"];

/**
 * Each node has its `row` of the log, `parent`, `children` and `depth`, and `start` and `end` in milliseconds.
 * An operation reached by an action stands beside the one that it `follows`, so a long cycle stays flat.
 * It `beginsItem` if it stands directly in a pass of a loop.
 * It `isSuperseded` if it handled a failure that a resume has since gone back to.
 */
export function treeOf(log) {
  const all = log.operations.flatMap((operation) => [
    nodeOf(operation, operation, operation.step ?? operation.parent),
    ...operation.steps.map((step) => nodeOf(step, operation, step.parent ?? operation.id)),
  ]);
  const nodes = new Map(all.sort((a, b) => a.id - b.id).map((node) => [node.id, node]));
  const roots = [];
  let deepest = 0;
  for (const node of all) {
    node.parent = nodes.get(node.parentId);
    if (node.isOperation && node.parent && node.row.step === null) {
      node.follows = node.parent;
      node.isSuperseded = node.follows.isSuperseded || wasResumed(node.follows, node);
      node.action = node.follows.row.status === "error" || wasResumed(node.follows, node) ? "on_failure" : "on_success";
      node.parent = node.follows.parent;
    }
    node.depth = node.parent ? node.parent.depth + 1 : 0;
    deepest = Math.max(deepest, node.depth);
    node.beginsItem = beginsItem(node);
    (node.parent?.children ?? roots).push(node);
    if (node.row.role === "model" && node.parent) node.parent.isConversation = true;
  }
  const failure = log.status === "error" ? failureIn(roots, nodes.get(log.failed_row)) : undefined;
  const current = UNFINISHED.includes(log.status) ? currentIn(roots, log.status) : undefined;
  const notable = failure ?? current ?? all.find((node) => node.isConversation) ?? roots[0];
  const lastId = all.findLast((node) => !isAttempt(node))?.id;
  return { log, nodes, roots, deepest, lastId, failure, notable };
}

function beginsItem({ row: { item }, parent }) {
  if (!item || !parent?.row.item) return Boolean(item);
  const outer = parent.row.item;
  return KIND_ICONS[parent.row.kind] === "loop" || outer.number !== item.number || outer.preview !== item.preview;
}

/** A `while` has passes, and no items. */
export const itemName = ({ number, preview }) => `${preview === null ? "pass" : "item"} ${number}`;

const isAttempt = ({ row }) => row.role === "attempt";
export const attemptsOf = (node) => node.children.filter(isAttempt);

function nodeOf(row, operation, parentId) {
  const start = Date.parse(row.started);
  const end = row.duration_ms === null ? null : start + row.duration_ms;
  return { id: row.id, row, operation, isOperation: row === operation, parentId, children: [], start, end };
}

/** A resume reopens the row of a failed operation, so the handler that followed it then began before its end. */
function wasResumed({ row, end }, follower) {
  if (row.status === "error") return false;
  return !row.status.startsWith("success") || follower.start + ROUNDING_MS < end;
}

/** The innermost row with the run's failure. `step` is where it arose, if the log says so. */
function failureIn(roots, step) {
  let node = step ?? roots.find(({ row, isSuperseded }) => row.status === "error" && !isSuperseded);
  for (let inner = node; inner; ) {
    node = inner;
    const failed = node.children.filter(({ row }) => row.status === "error" && row.error && row.role !== "attempt");
    inner = failed.findLast(({ row }) => row.error === node.row.error);
  }
  return node;
}

/** Where an unfinished run stands. A conversation shows its own progress, so the search ends there. */
function currentIn(nodes, status) {
  const node = nodes.find((one) => one.row.status === status && !isAttempt(one));
  return node?.isConversation ? node : node && (currentIn(node.children, status) ?? node);
}

export function ancestorsOf(node) {
  return node.parent ? [...ancestorsOf(node.parent), node.parent] : [];
}

const KIND_ICONS = {
  agent: "chat",
  approval: "waiting",
  emit: "next",
  for_each: "loop",
  http: "http",
  javascript: "script",
  python: "script",
  run: "next",
  script: "script",
  transform: "script",
  wait: "waiting",
  while: "loop",
};

/** The name of a node's icon, and of the class that colours it. */
export function sortOf({ row, isOperation }) {
  if (isOperation) return "operation";
  if (row.role === "attempt" || row.role === "undo") return "retry";
  if (row.role === "model" || row.role === "tool") return row.role;
  return Object.hasOwn(KIND_ICONS, row.kind) ? KIND_ICONS[row.kind] : "step";
}
