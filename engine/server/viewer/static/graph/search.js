// Finds an operation, a named script or a connection by its name.

import { h, redraw } from "../dom.js";
import { number } from "../format.js";
import { icon } from "../parts/icons.js";
import { iconOf } from "./drawing.js";

const MAX_LISTED = 12;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function partsOf(model) {
  const nodes = [...model.nodes.values()];
  const connections = new Set(nodes.flatMap((node) => node.connections));
  return [...nodes, ...[...connections].map((name) => ({ kind: "connection", name }))];
}

/** Those whose name has all the words. The closest come first. */
function matches(model, text) {
  const wanted = folded(text).trim();
  const rank = (name) => (name === wanted ? 0 : name.startsWith(wanted) ? 1 : name.includes(wanted) ? 2 : 3);
  return partsOf(model)
    .filter(({ name }) => wanted.split(/\s+/).every((word) => folded(name).includes(word)))
    .sort((a, b) => rank(folded(a.name)) - rank(folded(b.name)) || a.name.length - b.name.length);
}

/** The part whose name shares the most pairs of letters with the text, if that is a fair share. */
export function nearest(model, text) {
  const pairsOf = (name) => new Set([...` ${folded(name)}`].map((letter, at, all) => letter + (all[at + 1] ?? " ")));
  const wanted = pairsOf(text);
  const likeness = (pairs) => (2 * [...pairs].filter((pair) => wanted.has(pair)).length) / (pairs.size + wanted.size);
  const scored = partsOf(model).map((part) => ({ part, score: likeness(pairsOf(part.name)) }));
  return scored.filter(({ score }) => score >= 0.3).sort((a, b) => b.score - a.score)[0]?.part;
}

export function searchBox(choose) {
  let [text, active, isOpen] = ["", 0, false];
  const change = (...state) => void (([text, active, isOpen] = state), redraw());

  return (model) => {
    const shows = isOpen && !!text.trim();
    const found = shows ? matches(model, text) : [];
    const listed = shows && !found.length ? [nearest(model, text)].filter(Boolean) : found.slice(0, MAX_LISTED);
    const take = (part) => (change("", 0, false), choose(part));
    const onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step && listed.length) change(text, (active + step + listed.length) % listed.length, true);
      else if (event.key === "Enter" && listed[active] && !event.isComposing) take(listed[active]);
      else if (event.key === "Escape" && text) change("", 0, false);
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    const option = (part, at) =>
      h("li", { id: `graph-match-${at}`, role: "option", "aria-selected": at === active, onclick: () => take(part) },
        iconOf(part), h("span", null, part.name), part.kind !== "operation" && h("span.tag", null, part.kind));
    return h("div.search", null,
      icon("search"),
      h("input", {
        type: "search", role: "combobox", placeholder: "Find an operation", autocomplete: "off", value: text,
        "aria-label": "Find an operation", "aria-expanded": shows, "aria-controls": "graph-matches",
        "aria-activedescendant": listed.length ? `graph-match-${active}` : null,
        oninput: ({ target }) => change(target.value, 0, true),
        onfocus: () => change(text, 0, true),
        onblur: () => change(text, 0, false),
        onkeydown,
      }),
      // The field must keep the focus, or the list would close before the click lands.
      shows && h("div.card.matches", { onmousedown: (event) => event.preventDefault() },
        !found.length && h("p.muted", { role: "status" }, "No name matches.", listed[0] && " The nearest is:"),
        h("ul", { id: "graph-matches", role: "listbox", "aria-label": "Matches" }, listed.map(option)),
        found.length > MAX_LISTED && h("p.muted", null, `${number(found.length - MAX_LISTED)} more match.`)));
  };
}
