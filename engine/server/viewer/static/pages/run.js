// One run. The address alone says which row is open, so a reload or a link shows the same. Without a row in it, the
// page follows the run. "graph" in place of a row is the run's path.

import { currentAddress, link, replaceAddress } from "../address.js";
import { runPath } from "../api.js";
import { h } from "../dom.js";
import { pathTab } from "../graph/path.js";
import { Live } from "../live.js";
import { empty, whenLoaded } from "../parts/states.js";
import { runHeader } from "../run/header.js";
import { rowPane, unknownRow } from "../run/pane.js";
import { timeline } from "../run/timeline.js";
import { treeOf } from "../run/tree.js";

// The other statuses are final.
const PAUSE_MS = { running: 600, waiting: 1500, interrupted: 3000, error: 5000 };

export function runPage({ project }, id) {
  const live = new Live(runPath(id), (log) => PAUSE_MS[log.status] ?? null);
  // The Path tab leaves `wanted` and `panel` as they are, for the way back.
  let [tree, wanted, panel, showsPath] = [null, undefined, undefined, false];
  const linkTo = (row, show) => link(["runs", live.data.run, ...(row === undefined ? [] : [row])], { show });
  const rowLink = (node) => linkTo(node.id, panel);
  const header = runHeader();
  const path = pathTab(project);
  const pane = rowPane();
  const rows = timeline((node) => replaceAddress(rowLink(node)));

  function show({ parts, query }) {
    showsPath = parts[2] === "graph";
    if (!showsPath) [wanted, panel] = [parts[2], query.show];
  }

  /** A link to a row brings it into view, also if the address names that row already. */
  function onclick(event) {
    const href = event.target.closest("a")?.getAttribute("href");
    if (!href || event.target.closest("nav") || event.ctrlKey || event.metaKey) return;
    const node = tree.nodes.get(Number(href.split(/[/?]/)[3]));
    if (node && href === rowLink(node)) rows.bringIntoView(node);
  }

  function steps(log) {
    if (!tree.notable) return h("div.card", null, empty(log.status, "No steps yet", "They show here as they begin."));
    const open = wanted === undefined ? tree.notable : tree.nodes.get(Number(wanted));
    const takeOver = () => void (open && currentAddress().parts.length < 3 && replaceAddress(rowLink(open)));
    const panelLink = (name) => linkTo(open.id, name);
    return h("div.card.panes", { onpointerdown: takeOver, onkeydown: takeOver, onwheel: takeOver },
      rows.view(tree, open),
      open ? pane(open, { log, rowLink, panel, panelLink }) : unknownRow(wanted, tree, rowLink));
  }

  function following() {
    if (wanted === undefined) return h("span.following.muted", null, "Following the run");
    return h("a.following", { href: linkTo(undefined) }, "Follow the run");
  }

  function view(log) {
    if (log.run !== id) {
      const { parts, query } = currentAddress();
      replaceAddress(link(parts.with(1, log.run), query));
    }
    if (tree?.log !== log) tree = treeOf(log);
    const tab = (label, isCurrent, href) => h("a", { href, "aria-current": isCurrent ? "page" : null }, label);
    return h("div.page.run", { onclick },
      header(log, tree.failure && rowLink(tree.failure)),
      h("nav.tabs", { "aria-label": "Views of the run" },
        tab("Timeline", !showsPath, linkTo(wanted, panel)),
        tab("Path", showsPath, linkTo("graph")),
        log.status === "running" && !showsPath && following()),
      showsPath ? path(tree, rowLink) : steps(log));
  }

  return {
    title: () => (live.data ? `${live.data.operation} (${live.data.status})` : "Run"),
    show,
    view: () => whenLoaded(live, view, h("a.button", { href: link(["runs"]) }, "Go to the runs")),
    stop() {
      live.stop();
      header.stop();
    },
  };
}
