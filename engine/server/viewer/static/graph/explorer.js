// The graph with its toolbar and its panel. The address's query has what is chosen, what is drawn, and the view.

import { currentAddress, link } from "../address.js";
import { h, redraw, remembered } from "../dom.js";
import { counted } from "../format.js";
import { Live } from "../live.js";
import { icon } from "../parts/icons.js";
import { empty, whenLoaded } from "../parts/states.js";
import { ZOOM_STEP } from "./camera.js";
import { legend, shapes } from "./drawing.js";
import { layoutOf } from "./layout.js";
import { CHOICES, choiceOf, modelOf } from "./model.js";
import { choicePanel, indexPanel } from "./panel.js";
import { searchBox } from "./search.js";
import { FEW_NODES, viewport } from "./viewport.js";

const MANY_NODES = 60;
const narrow = matchMedia("(max-width: 900px)");
let [outline, model, describedBy] = [null, null, null];

/** Whether the whole project, fitted, is too small to read. */
const isCrowded = () => model.nodes.size > (narrow.matches ? FEW_NODES : MANY_NODES);

/** Gives the view. It takes, for a run, the `rowLink` to its timeline and a function from the model to its path. */
export function graphExplorer(project) {
  if (describedBy !== project.data) [outline, model, describedBy] = [null, null, project.data];
  const canvas = viewport();
  const search = searchBox((part) => go(linkTo(part), true));
  let [scene, geometry] = [{}, null];

  /** The address with another choice. It drops the view, so that the choice comes into sight. */
  function linkTo(part, more) {
    const { parts, query } = currentAddress();
    const show = part || query.show !== "neighbours" ? query.show : "";
    return link(parts, { ...(part && { [part.kind]: part.name }), show, ...more });
  }

  async function go(address, focusesPanel) {
    canvas.save();
    location.hash = address;
    await redraw();
    if (focusesPanel) document.querySelector(".graph-panel")?.focus({ preventScroll: true });
  }

  /** A node that is chosen in the drawing is in sight already, so the drawing and a view that was set stay. */
  function onDrawingClick(event) {
    const node = model.nodes.get(event.target.closest("a")?.dataset.node);
    if (!node || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    canvas.save();
    const view = scene.show !== "neighbours" && currentAddress().query.view;
    const staysWhole = scene.show === "all" && isCrowded() && { show: "all" };
    go(linkTo(node, { ...staysWhole, view: view !== "fit" && view }), event.detail === 0);
  }

  async function close() {
    const frame = document.querySelector(".graph-canvas");
    const chosen = frame.querySelector("[aria-current]");
    await go(linkTo());
    (chosen?.isConnected ? chosen : frame).focus({ preventScroll: true });
  }

  /** All that follows from the address and the path. It is made again only when one of them changes. */
  function sceneOf(path) {
    const { query } = currentAddress();
    const kind = CHOICES.find((one) => query[one]);
    const subject = JSON.stringify([kind, query[kind], query.show, narrow.matches]);
    if (scene.subject === subject && scene.path === path) return scene;
    const graph = { ...model, edges: [...model.edges, ...(path?.unforeseen ?? [])] };
    const choice = kind && choiceOf(graph, kind, query[kind]);
    const parts = {
      all: { nodes: new Set(graph.nodes.values()), edges: graph.edges },
      path: path?.nodes.size > 0 && path,
      neighbours: choice?.nodes.size > 0 && choice,
    };
    const uncluttered = parts.neighbours && isCrowded() ? "neighbours" : "all";
    const usual = parts.path && model.nodes.size > FEW_NODES ? "path" : uncluttered;
    const wanted = Object.hasOwn(parts, query.show) && parts[query.show] ? query.show : usual;
    // What is chosen must be in the drawing.
    const show = wanted === "path" && choice?.node && !path.nodes.has(choice.node) ? "neighbours" : wanted;
    const layout = layoutOf([...parts[show].nodes], [...parts[show].edges], narrow.matches);
    const lit = parts.neighbours || null;
    const interest = (lit || parts.path || {}).nodes;
    return { subject, path, choice, parts, show, layout, lit, interest, node: choice?.node };
  }

  function toolbar() {
    const { parts, show, choice, path } = scene;
    const option = (name, label, help) =>
      h("button.button.small", {
        "aria-pressed": show === name, disabled: !parts[name], title: help,
        onclick: () => go(linkTo(name === "path" && !path.nodes.has(choice?.node) ? null : choice, { show: name })),
      }, label);
    const tool = (text, label, key, onclick) =>
      h("button.button.small", { "aria-label": label, title: `${label} (${key})`, onclick }, text);
    return h("div.graph-tools", null,
      search(model),
      h("div.joined", { role: "group", "aria-label": "What is drawn" },
        path && option("path", "Path only", "Only what this run went through"),
        option("all", "All", "The whole project"),
        option("neighbours", "Neighbours", "Only the chosen operation and those next to it")),
      h("div.joined", { role: "group", "aria-label": "Zoom" },
        tool("−", "Zoom out", "-", () => canvas.zoom(1 / ZOOM_STEP)),
        tool("+", "Zoom in", "+", () => canvas.zoom(ZOOM_STEP)),
        tool("Fit", "Fit", "0", canvas.fit)));
  }

  function drawing() {
    const { layout, lit, path } = scene;
    // The last drawing stays until the next is ready, so that a live run's path does not flicker.
    geometry = layout.geometry ?? geometry;
    const drawn = layout.geometry ? scene : geometry;
    const again = h("button.button", { onclick: () => void ((scene = {}), redraw()) }, "Try again");
    return h("div.graph-frame", { "aria-busy": !layout.geometry && !layout.error },
      canvas.view({ ...scene, geometry: layout.geometry },
        geometry && remembered("graph", drawn, () => shapes(geometry, lit, path, linkTo)), onDrawingClick),
      layout.error
        ? empty("warning", "The graph could not be laid out", layout.error, again)
        : !layout.geometry && h("p.loading", null, icon("running"), "Laying out the graph…"));
  }

  function caption() {
    const { path, parts, show } = scene;
    const operations = ({ nodes }) => [...nodes].filter(({ kind }) => kind === "operation").length;
    const hasScript = path && [...parts[show].nodes].some((one) => one.kind === "script" && !path.nodes.has(one));
    const gone = path?.gone.map((name) => `"${name}"`).join(", ");
    return h("figcaption.muted", null,
      geometry && legend(geometry),
      h("p", null,
        show !== "all" && `${operations(parts[show])} of `, counted(operations(parts.all), "operation"),
        path && ". The run's path is in colour, on the project as the server has it now.",
        hasScript && " The log does not say whether a named script ran, unless it called an operation.",
        gone && ` The project no longer has ${gone}.`));
  }

  function view({ pathIn, rowLink } = {}) {
    model ??= modelOf(project.data.graph, outline.data);
    scene = sceneOf(pathIn?.(model));
    const { choice, path, show } = scene;
    const needsIndex = show === "all" && isCrowded();
    const onkeydown = ({ key }) => void (key === "Escape" && choice && close());
    // Any click may follow a link, and Back should then find the view as it was left.
    return h("figure.card.graph", { onkeydown, onclick: canvas.save },
      toolbar(),
      drawing(),
      caption(),
      choice ? choicePanel(model, choice, { path, linkTo, rowLink, close }) : needsIndex && indexPanel(model, linkTo));
  }

  return (run) => whenLoaded((outline ??= new Live("project/outline")), () => view(run));
}
