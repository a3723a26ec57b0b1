// The project as a graph.

import { h } from "../dom.js";
import { graphExplorer } from "../graph/explorer.js";

export function graphPage({ project }) {
  const explorer = graphExplorer(project);
  return { title: () => "Graph", view: () => h("div.page.graph-page", null, h("h1", null, "Graph"), explorer()) };
}
