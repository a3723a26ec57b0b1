// The list of runs. Its filters and its page are in the address.

import { link, replaceAddress } from "../address.js";
import { h, redraw } from "../dom.js";
import { dateTime, duration, elapsed, relative, sentence } from "../format.js";
import { Live } from "../live.js";
import { icon } from "../parts/icons.js";
import { empty, whenLoaded } from "../parts/states.js";
import { statusBadge } from "../parts/status.js";

const PAGE_SIZE = 50;
const PAUSE_MS = 1500;
const TYPING_MS = 250;
const STATUSES = ["", "running", "waiting", "error", "success", "interrupted", "cancelled"];
const RUN_ID = /^[0-9a-f]{12}$/;

export function runsPage({ project }) {
  let [query, list, typed, typing] = [{}, null, "", null];
  const filtered = (change) => link(["runs"], { ...query, before: "", ...change });

  function show(address) {
    const { status = "", operation = "", text = "", before = "" } = address.query;
    if (before !== query.before) scrollTo(0, 0);
    query = { status, operation, text, before };
    if (!typing) typed = text;
    // One more than a page tells whether there is another.
    const path = `runs?${new URLSearchParams({ ...query, text: text.trim(), limit: PAGE_SIZE + 1 })}`;
    if (list) list.follow(path);
    else list = new Live(path, () => PAUSE_MS);
  }

  function search(event) {
    clearTimeout(typing);
    typed = event.target.value;
    typing = setTimeout(() => {
      typing = null;
      replaceAddress(filtered({ text: typed }));
    }, TYPING_MS);
    redraw();
  }

  function filters() {
    const choice = (status) =>
      h("a", { href: filtered({ status }), "aria-current": status === query.status }, sentence(status || "all"));
    const onchange = (event) => replaceAddress(filtered({ operation: event.target.value }));
    return h("div.filters", { role: "search" },
      h("nav.segments", { "aria-label": "Status" }, STATUSES.map(choice)),
      h("select", { "aria-label": "Operation", value: query.operation, onchange },
        h("option", { value: "" }, "Any operation"),
        project.data.operations.map(({ name }) => h("option", { value: name }, name))),
      h("label.search", null, icon("search"),
        h("input", {
          type: "search",
          placeholder: "Message, error or run id",
          "aria-label": "Search",
          value: typed,
          oninput: search,
        })));
  }

  function nothing() {
    const id = query.text.trim();
    if (RUN_ID.test(id)) {
      const open = h("a.button", { href: link(["runs", id]) }, `Open ${id}`);
      return empty("search", "That looks like a run's id", "", open);
    }
    if (Object.values(query).some(Boolean)) {
      return empty("search", "No run matches", "The search looks in messages and errors.", clearFilters());
    }
    const start = h("a.button.primary", { href: link(["start"]) }, "Start the first run");
    return empty("play", "No runs yet", "Runs show here as they start, wherever they come from.", start);
  }

  function pager(runs) {
    const older = runs.length > PAGE_SIZE && filtered({ before: runs[PAGE_SIZE - 1].run });
    return h("nav.buttons.pager", { "aria-label": "Pages" },
      query.before && h("a.button", { href: filtered({}) }, "Newest"),
      older && h("a.button", { href: older }, "Older", icon("next")));
  }

  const results = ({ runs }) => [
    h("div.card", null, runs.length ? table(runs.slice(0, PAGE_SIZE)) : nothing()),
    pager(runs),
  ];
  return {
    title: () => "Runs",
    show,
    view: () => h("div.page", null, h("h1", null, "Runs"), filters(), whenLoaded(list, results, clearFilters())),
    stop() {
      list.stop();
      clearTimeout(typing);
    },
  };
}

const clearFilters = () => h("a.button", { href: link(["runs"]) }, "Clear the filters");

function table(runs) {
  const heads = ["Status", "Operation", "Run", "Started", "Duration"];
  return h("table.runs", null,
    h("thead", null, h("tr", null, heads.map((head) => h("th", { scope: "col" }, head)))),
    h("tbody", null, runs.map(row)));
}

function row(run) {
  return h("tr", { key: run.run },
    h("td", null, statusBadge(run.status)),
    h("td", null, h("a", { href: link(["runs", run.run]) }, run.operation)),
    h("td.mono.muted", null, run.run),
    h("td", null,
      h("time", { datetime: run.started }, relative(run.started)),
      h("span.muted", null, dateTime(run.started))),
    h("td", null, duration(elapsed(run))));
}
