// The filters of the list of runs.

import { replaceAddress } from "../address.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "../parts/icons.js";

const TYPING_MS = 250;
const STATUSES = ["", "running", "waiting", "error", "success", "interrupted", "cancelled"];
const NAMES = ["status", "operation", "search", "since", "until", "tool", "session", "failures", "before"];
const TIMES = ["1h", "24h", "7d", "today", "yesterday"];
const LOCAL_TIME = /^(today|yesterday|(\d{4})-(\d\d)-(\d\d))(?:[T ](\d\d):(\d\d)(?::(\d\d))?)?$/i;

/** `text` is what older links call the search. */
export function readFilters(query) {
  return Object.fromEntries(NAMES.map((name) => [name, query[name] ?? (name === "search" ? query.text : "") ?? ""]));
}

export function requestFor(query) {
  const trimmed = Object.fromEntries(Object.entries(query).map(([name, value]) => [name, value.trim()]));
  const times = { since: withZone(trimmed.since, false), until: withZone(trimmed.until, true) };
  return new URLSearchParams(Object.entries({ ...trimmed, ...times }).filter(([, value]) => value));
}

/** The list shows times in the browser's zone, which need not be the server's. What is no time is left to the server. */
function withZone(text, isEnd) {
  const [, word, year, month, day, hour, minute = 0, second = 0] = text.match(LOCAL_TIME) ?? [];
  if (!word || hour > 23 || minute > 59 || second > 59) return text;
  const time = year ? new Date(year, month - 1, day) : new Date();
  if (year && time.getMonth() !== month - 1) return text;
  const days = Number(isEnd && !hour) - Number(word.toLowerCase() === "yesterday");
  time.setDate(time.getDate() + days);
  time.setHours(hour ?? 0, minute, second, 0);
  return time.toISOString();
}

/** `filtered(change)` gives the address with those filters changed. */
export function filterBar(project, filtered) {
  // What has been typed, and is not in the address yet.
  let [query, typed, typing] = [{}, {}, null];
  const address = (change) => filtered({ ...typed, ...change });

  function textField(name, properties) {
    function oninput(event) {
      clearTimeout(typing);
      typed[name] = event.target.value;
      typing = setTimeout(() => replaceAddress(address({})), TYPING_MS);
      redraw();
    }
    return h("input", { value: typed[name] ?? query[name], oninput, autocomplete: "off", ...properties });
  }

  const labelled = (name, properties) => h("label", null, sentence(name), textField(name, properties));

  function view() {
    const choice = (status) =>
      h("a", { href: address({ status }), "aria-current": status === query.status }, sentence(status || "all"));
    const onchange = (event) => replaceAddress(address({ operation: event.target.value }));
    const onclick = () => replaceAddress(address({ failures: query.failures ? "" : "true" }));
    return h("div.filters", { role: "search" },
      h("nav.segments", { "aria-label": "Status" }, STATUSES.map(choice)),
      h("select", { "aria-label": "Operation", value: query.operation, onchange },
        h("option", { value: "" }, "Any operation"),
        project.data.operations.map(({ name }) => h("option", { value: name }, name))),
      h("label.search", null, icon("search"),
        textField("search", { type: "search", placeholder: "Any text, or a run's id", "aria-label": "Search" })),
      h("div.narrowing", null,
        labelled("since", { list: "times", placeholder: "2h, yesterday" }),
        labelled("until", { list: "times", placeholder: "YYYY-MM-DD" }),
        labelled("tool", { placeholder: "Any" }),
        labelled("session", { placeholder: "Any" }),
        h("button.button", { "aria-pressed": Boolean(query.failures), title: "Also those that were handled", onclick },
          icon("warning"), "With failures"),
        h("datalist", { id: "times" }, TIMES.map((time) => h("option", { value: time })))));
  }

  return {
    view,
    show(filters) {
      query = filters;
      typed = Object.fromEntries(Object.entries(typed).filter(([name, text]) => text !== query[name]));
    },
    stop: () => clearTimeout(typing),
  };
}
