// The tree of a run with a bar for each row. Only the rows in sight are built, so its size does not matter.

import { h, redraw } from "../dom.js";
import { duration, elapsed, namedValues, shortened, words } from "../format.js";
import { icon } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { scaleOf } from "./scale.js";
import { ancestorsOf, sortOf } from "./tree.js";

const ROW_PIXELS = 30;
const SPARE_ROWS = 12;
const PAGE_ROWS = 15;
const HINT_CHARS = 100;
const percent = (share) => `${(share * 100).toFixed(3)}%`;

/** `select(node)` asks for another row to be opened. */
export function timeline(select) {
  const closed = new Set();
  let [scroller, search, listed, openId] = [null, "", null, null];

  function change(how) {
    how();
    listed = null;
    return redraw();
  }

  const toggle = (node) => change(() => closed.delete(node.id) || closed.add(node.id));

  function reveal(index) {
    const top = index * ROW_PIXELS;
    if (index < 0 || !scroller) return;
    const [least, most] = [top + ROW_PIXELS * 2 - scroller.clientHeight, top - ROW_PIXELS];
    const isFar = scroller.scrollTop < least - ROW_PIXELS * 2 || scroller.scrollTop > most + ROW_PIXELS * 2;
    scroller.scrollTop = isFar ? (least + most) / 2 : Math.min(Math.max(scroller.scrollTop, least), most);
  }

  async function find(text, tree) {
    await change(() => (search = text));
    scroller.scrollTop = 0;
    if (!text) reveal(listed.nodes.indexOf(tree.nodes.get(openId)));
  }

  function onKey(event, tree) {
    const { nodes } = listed;
    const open = tree.nodes.get(openId);
    const move = (by) => nodes[Math.min(Math.max(nodes.indexOf(open) + by, 0), nodes.length - 1)];
    const isUnfolded = open.children.length > 0 && !closed.has(open.id);
    const moves = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      PageDown: () => move(PAGE_ROWS),
      PageUp: () => move(-PAGE_ROWS),
      Home: () => nodes[0],
      End: () => nodes.at(-1),
      ArrowLeft: () => (isUnfolded ? void toggle(open) : open.parent),
      ArrowRight: () => (closed.has(open.id) ? void toggle(open) : open.children[0]),
    };
    if (!moves[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const target = moves[event.key]();
    if (target) select(target);
  }

  function toolbar(tree) {
    const isFolded = closed.size > 0;
    const foldAll = () => {
      if (isFolded) return closed.clear();
      const stays = (node) => !node.children.length || (!node.depth && tree.roots.length === 1);
      for (const node of tree.nodes.values()) if (!stays(node)) closed.add(node.id);
    };
    const label = isFolded ? "Expand all" : "Collapse all";
    return h("div.toolbar", null,
      h("label.search", null, icon("search"),
        h("input", {
          type: "search",
          placeholder: "Find a step",
          "aria-label": "Find a step",
          value: search,
          oninput: (event) => find(event.target.value, tree),
        })),
      h("button.button.quiet.small", { onclick: () => change(foldAll), title: label, "aria-label": label },
        icon(isFolded ? "expand" : "collapse")));
  }

  function line(node, index, scale) {
    const { row } = node;
    const look = lookOf(row.status);
    const [left, right] = [scale.at(node.start), scale.at(node.end ?? scale.end)];
    const onTwisty = (event) => {
      event.stopPropagation();
      toggle(node);
    };
    return h("div.line", {
      key: node.id,
      id: `row-${node.id}`,
      class: `sort-${sortOf(node)} is-${look}`,
      role: "treeitem",
      "aria-label": `${row.name}, ${words(row.status)}`,
      "aria-level": node.depth + 1,
      "aria-selected": node.id === openId,
      "aria-expanded": node.children.length ? !closed.has(node.id) || !!search : null,
      style: { top: `${index * ROW_PIXELS}px`, "--depth": Math.min(node.depth, 12) },
      onclick: () => select(node),
    },
      h("div.label", null,
        node.children.length ? h("span.twisty", { onclick: onTwisty }, icon("chevron")) : h("span.twisty", null),
        h("span.sort", null, icon(sortOf(node))),
        h("span.name", { title: row.name }, row.name),
        node.action && h("span.tag", null, words(node.action), node.isSuperseded && ", before a resume"),
        look !== "success" && h("span.mark", null, icon(look)),
        h("span.hint", null, hintOf(row))),
      h("span.took", null, duration(elapsed(row))),
      h("div.track", null, h("span.bar", { style: { left: percent(left), width: percent(right - left) } })));
  }

  function view(tree, open) {
    if (open.id !== openId) {
      openId = open.id;
      if (ancestorsOf(open).filter((node) => closed.delete(node.id)).length) listed = null;
      queueMicrotask(() => reveal(listed?.nodes.indexOf(open) ?? -1));
    }
    if (listed?.tree !== tree) listed = { tree, nodes: listRows(tree, closed, search.trim().toLowerCase()) };
    const scale = scaleOf(tree);
    const first = Math.max(Math.floor((scroller?.scrollTop ?? 0) / ROW_PIXELS) - SPARE_ROWS, 0);
    const inSight = listed.nodes.slice(first, first + Math.ceil(innerHeight / ROW_PIXELS) + SPARE_ROWS * 2);
    return h("section.timeline", { "aria-label": "Timeline" },
      h("div.timeline-head", null, toolbar(tree), axis(scale)),
      h("div.lines", {
        role: "tree",
        tabindex: 0,
        "aria-label": "Operations and steps",
        "aria-activedescendant": inSight.includes(open) ? `row-${open.id}` : null,
        style: { "--row": `${ROW_PIXELS}px` },
        onscroll: () => void redraw(),
        onkeydown: (event) => onKey(event, tree),
        ref(element) {
          scroller = element;
          reveal(listed.nodes.indexOf(open));
          redraw();
        },
      },
        h("div.canvas", { role: "none", style: { height: `${listed.nodes.length * ROW_PIXELS}px` } },
          h("div.grid", { "aria-hidden": true }, marks(scale)),
          inSight.map((node, offset) => line(node, first + offset, scale)),
          !inSight.length && h("p.muted.no-match", null, "No name, status, input, error or message matches."))));
  }

  return { view };
}

/** What tells a row from others of its name. */
const hintOf = (row) => shortened(row.log?.[0].text ?? namedValues(row.inputs), HINT_CHARS);

function marks({ ticks, breaks }, labelled = false) {
  return [
    ticks.map(({ left, ms }) =>
      h("span.tick", { style: { left: percent(left) } }, labelled && (ms ? duration(ms) : "0"))),
    breaks.map(({ left, right, ms }) =>
      h("span.break", { style: { left: percent(left), width: percent(right - left) } },
        labelled && breaks.length < 3 && duration(ms))),
  ];
}

const axis = (scale) => h("div.axis", { "aria-hidden": true }, marks(scale, true));

/** The rows from top to bottom: all that are not folded away, or those that match with the rows above them. */
function listRows(tree, closed, search) {
  const wanted = new Set();
  for (const node of search ? tree.nodes.values() : []) {
    const { name, status, error, inputs, log = [] } = node.row;
    const texts = [name, status, error, namedValues(inputs), ...log.map(({ text }) => text)];
    if (!texts.some((text) => text?.toLowerCase().includes(search))) continue;
    for (let above = node; above && !wanted.has(above); above = above.parent) wanted.add(above);
  }
  const nodes = [];
  const add = (node) => {
    if (search && !wanted.has(node)) return;
    nodes.push(node);
    if (search || !closed.has(node.id)) node.children.forEach(add);
  };
  tree.roots.forEach(add);
  return nodes;
}
