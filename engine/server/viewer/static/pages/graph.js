// The project as a graph.

import { link } from "../address.js";
import { h } from "../dom.js";
import { graphDrawing } from "../graph/drawing.js";

export function graphPage({ project }) {
  const linkOf = (operation) => link(["runs"], { operation });
  return {
    title: () => "Graph",
    view: () =>
      h("div.page", null,
        h("div", null,
          h("h1", null, "Graph"),
          h("p.muted", null, "What calls what. Choose an operation to see its runs.")),
        graphDrawing(project.data, linkOf)),
  };
}
