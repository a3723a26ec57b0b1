// Measures a graph's names and labels, has the worker place them, and keeps the results.

import { redraw } from "../dom.js";
import { geometryOf } from "./geometry.js";

export const LINE_HEIGHT = 17;
const NODE_PADDING = 41;
// Many edges into one node, such as a shared handler, must not pull apart the nodes that belong together.
const HUB_EDGES = 4;
const WEIGHT = 20;
const KEPT_LAYOUTS = 8;
// These are fixed, so that a view in an address means the same in a window of another size.
const WIDE = { width: 1100, height: 600, lineWidth: 250, layerGap: 100 };
const NARROW = { width: 340, height: 400, lineWidth: 105, layerGap: 40 };

const ruler = document.createElement("canvas").getContext("2d");
const address = new URL("layout-worker.js", import.meta.url).href;
// The page's policy lets a worker start only from a trusted address. This policy can give no other than that one.
const trusted = globalThis.trustedTypes?.createPolicy("layout", { createScriptURL: () => address });
const layouts = new Map();
let [worker, unfinished] = [null, null];

/** Gives `{}` at first, and redraws once it has `geometry` or an `error`. */
export function layoutOf(nodes, edges, isNarrow) {
  const key = JSON.stringify([isNarrow, ...[...nodes, ...edges].map((one) => one.key)]);
  const layout = layouts.get(key) ?? begin(key, nodes, edges, isNarrow ? NARROW : WIDE);
  layouts.delete(key);
  layouts.set(key, layout);
  if (layouts.size > KEPT_LAYOUTS) layouts.delete(layouts.keys().next().value);
  return layout;
}

function begin(key, nodes, edges, room) {
  // The last layout has failed, or nobody waits for it any more.
  if (unfinished) worker.terminate();
  layouts.delete(unfinished);
  if (unfinished || !worker) worker = new Worker(trusted?.createScriptURL("") ?? address, { type: "module" });
  unfinished = key;
  const layout = {};
  worker.onmessage = ({ data }) => {
    [layout.geometry, unfinished] = [geometryOf(data, nodes, edges), null];
    redraw();
  };
  worker.onerror = (event) => {
    layouts.delete(key);
    layout.error = event.message ?? "The server does not answer.";
    redraw();
  };
  worker.postMessage({ room, ...measured(nodes, edges, room) });
  return layout;
}

function measured(nodes, edges, { lineWidth }) {
  const family = getComputedStyle(document.body).fontFamily;
  ruler.font = `500 14px ${family}`;
  const boxes = nodes.map(({ name, calls_any }) => {
    const lines = wrapped(name, lineWidth);
    const width = Math.max(...lines.map(widthOf), calls_any ? 110 : 0) + NODE_PADDING;
    return { lines, width, height: (lines.length + !!calls_any) * LINE_HEIGHT + 11 };
  });
  ruler.font = `12px ${family}`;
  const numbers = new Map(nodes.map((node, index) => [node, index]));
  const alike = Map.groupBy(edges, ({ to, kind }) => `${kind} ${to.key}`);
  const links = edges.map(({ from, to, kind, text }) => {
    const isToHub = alike.get(`${kind} ${to.key}`).length >= HUB_EDGES;
    const label = (text !== "call" || from === to) && { width: widthOf(text) + 8, height: 13, labelpos: "c" };
    return { from: numbers.get(from), to: numbers.get(to), isToHub, weight: isToHub ? 1 : WEIGHT, ...label };
  });
  return { nodes: boxes, edges: links };
}

const widthOf = (text) => Math.ceil(ruler.measureText(text).width);

/** A name is never cut, because two long ones may differ anywhere. */
function wrapped(name, lineWidth) {
  const lines = [""];
  for (const word of name.split(/(?<=[\s_./-])/)) {
    for (const piece of widthOf(word) > lineWidth ? word : [word]) {
      if (lines.at(-1) && widthOf(lines.at(-1) + piece.trimEnd()) > lineWidth) lines.push("");
      lines[lines.length - 1] += piece;
    }
  }
  return lines;
}
