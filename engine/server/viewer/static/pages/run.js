// One run. The address names the row that is open, or "graph".

import { link, replaceAddress } from "../address.js";
import { runPath } from "../api.js";
import { h } from "../dom.js";
import { graphDrawing } from "../graph/drawing.js";
import { pathOf } from "../graph/path.js";
import { Live } from "../live.js";
import { empty, whenLoaded } from "../parts/states.js";
import { rowDetail } from "../run/detail.js";
import { runHeader } from "../run/header.js";
import { requestsOf } from "../run/requests.js";
import { timeline } from "../run/timeline.js";
import { treeOf } from "../run/tree.js";

// The other statuses are final.
const PAUSE_MS = { running: 600, waiting: 1500, interrupted: 3000, error: 5000 };

export function runPage({ project }, id) {
  const live = new Live(runPath(id), (log) => PAUSE_MS[log.status] ?? null);
  const rowLink = (node) => link(["runs", live.data.run, node.id]);
  const header = runHeader();
  const requests = requestsOf();
  const rows = timeline((node) => replaceAddress(rowLink(node)));
  let [tree, wanted, inUse] = [null, undefined, undefined];

  function steps(log) {
    const open = tree.nodes.get(Number(wanted ?? inUse)) ?? tree.notable;
    if (!open) return h("div.card", null, empty(log.status, "No steps yet", "They show here as they begin."));
    // What is open follows the run, until the reader turns to it.
    const keep = () => void (inUse = open.id);
    return h("div.card.panes", { onpointerdown: keep, onkeyup: keep, onwheel: keep },
      rows.view(tree, open),
      rowDetail(open, { log, rowLink, requests }));
  }

  function graph() {
    const path = (tree.path ??= pathOf(tree, project.data.graph));
    return graphDrawing(project.data, (name) => path.visits.has(name) && rowLink(path.visits.get(name).shown), path);
  }

  function view(log) {
    if (log.run !== id) replaceAddress(link(["runs", log.run, ...(wanted ? [wanted] : [])]));
    if (tree?.log !== log) tree = treeOf(log);
    const tab = (label, isCurrent, ...rest) =>
      h("a", { href: link(["runs", log.run, ...rest]), "aria-current": isCurrent ? "page" : null }, label);
    const showsGraph = wanted === "graph";
    return h("div.page.run", null,
      header(log, tree.failure && rowLink(tree.failure)),
      h("nav.tabs", { "aria-label": "Views of the run" },
        tab("Timeline", !showsGraph),
        tab("Path", showsGraph, "graph")),
      showsGraph ? graph() : steps(log));
  }

  return {
    title: () => (live.data ? `${live.data.operation} (${live.data.status})` : "Run"),
    show: (address) => void (wanted = address.parts[2]),
    view: () => whenLoaded(live, view, h("a.button", { href: link(["runs"]) }, "Go to the runs")),
    stop() {
      live.stop();
      requests.stop();
    },
  };
}
