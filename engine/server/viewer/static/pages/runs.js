// The list of runs. Its filters and its page are in the address.

import { link } from "../address.js";
import { h } from "../dom.js";
import { filterBar, readFilters, requestFor } from "../list/filters.js";
import { keepPlace } from "../list/place.js";
import { runsTable } from "../list/table.js";
import { Live } from "../live.js";
import { icon } from "../parts/icons.js";
import { empty, whenLoaded } from "../parts/states.js";
import { may } from "../user.js";

const PAGE_SIZE = 50;
const PAUSE_MS = 1500;

export function runsPage({ project }) {
  let [query, path, list] = [null, null, null];
  const filtered = (change) => link(["runs"], { ...query, before: "", ...change });
  const filters = filterBar(project, filtered);
  const place = keepPlace();

  function show(address) {
    const before = query?.before;
    query = readFilters(address.query);
    if (query.before !== before) scrollTo(0, 0);
    filters.show(query);
    // One more than a page tells whether there is another.
    const wanted = `runs?${requestFor(query)}&limit=${PAGE_SIZE + 1}`;
    if (wanted === path) return;
    // The rows of other filters go at once, so that they cannot pass for the answer if none comes.
    list?.stop();
    [path, list] = [wanted, new Live(wanted, () => PAUSE_MS)];
    place.recall();
  }

  function nothing() {
    if (Object.values(query).some(Boolean)) {
      const where = query.search && "The search looks in inputs, results, requests, responses, messages and errors.";
      return empty("search", "No run matches", where, clearFilters());
    }
    const start = may("admin") && h("a.button.primary", { href: link(["start"]) }, "Start the first run");
    return empty("play", "No runs yet", "Runs show here as they start, wherever they come from.", start);
  }

  function pager(runs) {
    const older = runs.length > PAGE_SIZE && filtered({ before: runs[PAGE_SIZE - 1].run });
    return h("nav.buttons.pager", { "aria-label": "Pages" },
      query.before && h("a.button", { href: filtered({}) }, "Newest"),
      older && h("a.button", { href: older }, "Older", icon("next")));
  }

  const results = ({ runs }) => [
    h("div.card", null, runs.length ? runsTable(runs.slice(0, PAGE_SIZE), query.search.trim(), place) : nothing()),
    pager(runs),
  ];
  return {
    title: () => "Runs",
    show,
    view: () => h("div.page", null, h("h1", null, "Runs"), filters.view(), whenLoaded(list, results, clearFilters())),
    stop() {
      for (const part of [list, filters, place]) part.stop();
    },
  };
}

const clearFilters = () => h("a.button", { href: link(["runs"]) }, "Clear the filters");
