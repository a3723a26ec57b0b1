// The tree of a run with a bar for each row. Only the rows in sight are built, so its size does not matter.

import { h, redraw } from "../dom.js";
import { counted, duration, elapsed, namedValues, shortened, words } from "../format.js";
import { icon } from "../parts/icons.js";
import { lookOf } from "../parts/status.js";
import { matchesIn } from "./matches.js";
import { scaleOf } from "./scale.js";
import { ancestorsOf, itemName, sortOf } from "./tree.js";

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

  function unfoldTo(node) {
    if (ancestorsOf(node).filter((above) => closed.delete(above.id)).length) listed = null;
    redraw().then(() => reveal(listed?.nodes.findIndex(({ id }) => id === node.id) ?? -1));
  }

  function bringIntoView(node) {
    if (!listed?.nodes.includes(node)) [search, listed] = ["", null];
    unfoldTo(node);
    // On a narrow screen the page has to scroll too.
    redraw().then(() => scroller?.parentElement.scrollIntoView({ block: "nearest" }));
  }

  async function find(text, tree) {
    await change(() => (search = text));
    scroller.scrollTop = 0;
    if (!text && tree.nodes.has(openId)) unfoldTo(tree.nodes.get(openId));
  }

  function openNextMatch(event) {
    if (event.key !== "Enter" || !listed.found) return;
    const matches = listed.nodes.filter((node) => listed.found.has(node.id));
    const place = matches.findIndex((node) => node.id === openId);
    const next = matches.at(event.shiftKey ? Math.max(place, 0) - 1 : (place + 1) % matches.length);
    if (next) select(next);
  }

  function onKey(event, tree) {
    const { nodes } = listed;
    const open = tree.nodes.get(openId) ?? tree.roots[0];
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
          onkeydown: openNextMatch,
        })),
      h("button.button.quiet.small", { onclick: () => change(foldAll), title: label, "aria-label": label },
        icon(isFolded ? "expand" : "collapse")));
  }

  function line(node, index, scale) {
    const { row } = node;
    const look = lookOf(row.status);
    const [left, right] = [scale.at(node.start), scale.at(node.end ?? scale.end)];
    const item = node.beginsItem && itemName(row.item);
    const onTwisty = (event) => {
      event.stopPropagation();
      toggle(node);
    };
    return h("div.line", {
      key: node.id,
      id: `row-${node.id}`,
      class: `sort-${sortOf(node)} is-${look}`,
      role: "treeitem",
      "aria-label": [row.name, words(row.status), item].filter(Boolean).join(", "),
      "aria-level": node.depth + 1,
      "aria-selected": node.id === openId,
      "aria-expanded": node.children.length ? !closed.has(node.id) || !!search : null,
      style: { top: `${index * ROW_PIXELS}px`, "--depth": node.depth },
      onclick: () => select(node),
    },
      h("span.row-id", { title: `Row ${node.id}` }, row.role !== "attempt" && node.id),
      h("div.label", null,
        node.children.length ? h("span.twisty", { onclick: onTwisty }, icon("chevron")) : h("span.twisty", null),
        h("span.sort", null, icon(sortOf(node))),
        h("span.name", { title: row.name }, row.name),
        look !== "success" && h("span.mark", null, icon(look)),
        item && h("span.tag", null, item),
        node.action && h("span.tag", null, words(node.action), node.isSuperseded && ", before a resume"),
        h("span.hint", null, shortened(listed.found?.get(node.id) || hintOf(node), HINT_CHARS))),
      h("span.took", null, duration(elapsed(row))),
      h("div.track", null, h("span.bar", { style: { left: percent(left), width: percent(right - left) } })));
  }

  function view(tree, open) {
    if (open?.id !== openId) {
      openId = open?.id;
      if (open) unfoldTo(open);
    }
    const matches = search.trim() ? matchesIn(tree, search.trim()) : null;
    const found = matches?.found;
    if (listed?.tree !== tree || listed.found !== found) listed = { tree, found, nodes: listRows(tree, closed, found) };
    const scale = scaleOf(tree);
    const first = Math.max(Math.floor((scroller?.scrollTop ?? 0) / ROW_PIXELS) - SPARE_ROWS, 0);
    const inSight = listed.nodes.slice(first, first + Math.ceil(innerHeight / ROW_PIXELS) + SPARE_ROWS * 2);
    const style = { "--row": `${ROW_PIXELS}px`, "--deepest": tree.deepest || 1, "--digits": `${tree.lastId}`.length };
    return h("section.timeline", { "aria-label": "Timeline", style },
      h("div.timeline-head", null, toolbar(tree), axis(scale)),
      matches && h("p.found.muted", { role: "status" }, searchStatus(matches)),
      h("div.lines", {
        role: "tree",
        tabindex: 0,
        "aria-label": "Operations and steps",
        "aria-activedescendant": inSight.includes(open) ? `row-${open.id}` : null,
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
          inSight.map((node, offset) => line(node, first + offset, scale)))));
  }

  return { view, bringIntoView };
}

/** What tells a row from others of its name. */
function hintOf({ row, beginsItem }) {
  // All attempts have the same address, and there is little room.
  if (row.role === "attempt") return row.error?.replace(/^[A-Z]+ https?:\S+ /, "") ?? "";
  return (beginsItem && row.item.preview) || (row.log?.[0].text ?? namedValues(row.inputs ?? row.arguments));
}

function searchStatus({ found, isComplete, error }) {
  if (error) return `Requests and responses were not searched: ${error.message}`;
  if (!isComplete) return "Searching…";
  return found.size ? `Found in ${counted(found.size, "row")}. Enter opens the next.` : "Nothing in this run matches.";
}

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
function listRows(tree, closed, found) {
  const wanted = new Set();
  for (const id of found?.keys() ?? []) {
    for (let node = tree.nodes.get(id); node && !wanted.has(node); node = node.parent) wanted.add(node);
  }
  const nodes = [];
  const add = (node) => {
    if (found && !wanted.has(node)) return;
    nodes.push(node);
    if (found || !closed.has(node.id)) node.children.forEach(add);
  };
  tree.roots.forEach(add);
  return nodes;
}
